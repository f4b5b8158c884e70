using System;
using Sparring.Logic;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Sparring
{
    /// <summary>
    /// The runner, directly below a <see cref="GravityRunCourse"/>. It earns the seconds that it survives. By
    /// keyboard, the space bar flips.
    /// </summary>
    public sealed class GravityRunAgent : SteppedAgent
    {
        GravityRunCourse course;
        Renderer look;
        float[] inputs;
        bool isRunning, flipIsWanted;

        /// <summary>The present episode.</summary>
        public Runner Runner { get; private set; }

        /// <inheritdoc/>
        public override void Initialize()
        {
            AgentSetup.RequirePhysicsStep(this);
            course = GetComponentInParent<GravityRunCourse>();
            if (course == null) throw new InvalidOperationException($"{name} must lie below a Gravity Run Course.");
            TryGetComponent(out look);
            OnEpisodeBegin();
        }

        /// <inheritdoc/>
        public override void OnEpisodeBegin()
        {
            (Runner, inputs) = (course.Begin(), new float[Runner.Inputs(course.level)]);
            isRunning = flipIsWanted = false; // it waits for its first decision, as it does in the mock
        }

        /// <inheritdoc/>
        protected override void BeforeStep()
        {
            if (!isRunning) return;
            AddReward((float)Contract.PhysicsStep);
            if (Runner.Step()) EndEpisode();
        }

        /// <inheritdoc/>
        public override void CollectObservations(VectorSensor sensor)
        {
            Runner.Observe(inputs);
            sensor.AddObservation(inputs);
        }

        /// <inheritdoc/>
        public override void OnActionReceived(ActionBuffers actions)
        {
            isRunning = true;
            if (actions.DiscreteActions[0] == 1) Runner.Flip();
        }

        /// <inheritdoc/>
        public override void Heuristic(in ActionBuffers actionsOut)
        {
            var choices = actionsOut.DiscreteActions;
            (choices[0], flipIsWanted) = (flipIsWanted ? 1 : 0, false);
        }

        void Update()
        {
            flipIsWanted |= Keys.FlipWasPressed; // a press lasts one frame, and most frames have no decision
            if (Runner == null) return;
            transform.localPosition = new Vec(Runner.X, Runner.Y, 0).ToVector3();
            if (look != null) look.sharedMaterial = course.MaterialOf(Runner.Colour.IsBlue);
        }
    }
}
