using System;
using Sparring.Logic;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Sparring
{
    /// <summary>
    /// The hummingbird, below a <see cref="HummingbirdArea"/>. By keyboard: W, A, S and D fly, E and Q rise and
    /// sink, and the arrows turn.
    /// </summary>
    [RequireComponent(typeof(Rigidbody))]
    public sealed class HummingbirdAgent : SteppedAgent
    {
        readonly float[] observations = new float[Bird.Observations];
        Transform island;
        HummingbirdArea area;
        Rigidbody body;
        System.Random random;
        bool isAtBoundary;

        /// <summary>Its flight and feeding.</summary>
        public Bird Bird { get; private set; }

        /// <inheritdoc/>
        public override void Initialize()
        {
            AgentSetup.RequirePhysicsStep(this);
            area = GetComponentInParent<HummingbirdArea>();
            if (area == null || area.Flowers.Length == 0)
                throw new InvalidOperationException($"{name} must lie below a Hummingbird Area that has flowers.");
            (island, body, random) = (area.transform, GetComponent<Rigidbody>(), AgentSetup.NewRandom());
            var material = Engine.Frictionless();
            foreach (var part in GetComponentsInChildren<Collider>(true)) part.sharedMaterial = material;
            Bird = new Bird(Array.ConvertAll(area.Flowers, flower => flower.Blossom));
            Bird.Drained += index => area.Flowers[index].Wilt();
            Bird.Place(island.InverseTransformPoint(transform.position).ToVec(), 0, 0);
        }

        /// <inheritdoc/>
        public override void OnEpisodeBegin()
        {
            area.Regrow();
            Bird.Spawn(random, place => Physics.CheckSphere(island.TransformPoint(place.ToVector3()), (float)Bird.SpawnClearance));
            isAtBoundary = false;
            Show(hasMoved: true);
        }

        /// <inheritdoc/>
        protected override void BeforeStep()
        {
            var reached = Bird.Position = island.InverseTransformPoint(transform.position).ToVec();
            Bird.Velocity = island.InverseTransformDirection(body.GetVelocity()).ToVec();
            AddReward((float)Bird.Settle(isAtBoundary));
            isAtBoundary = false;
            Show(hasMoved: (Bird.Position - reached).Length > 0);
        }

        /// <inheritdoc/>
        public override void CollectObservations(VectorSensor sensor)
        {
            Bird.Observe(observations);
            sensor.AddObservation(observations);
        }

        /// <inheritdoc/>
        public override void OnActionReceived(ActionBuffers actions)
        {
            var values = actions.ContinuousActions;
            Bird.Steer(new Vec(values[0], values[1], values[2]), values[3], values[4]);
            Show(hasMoved: false);
        }

        /// <summary>The keys push in the bird's own axes, and actions are in the island's.</summary>
        public override void Heuristic(in ActionBuffers actionsOut)
        {
            var push = transform.TransformDirection(new Vector3(Keys.Right, Keys.Up, Keys.Forward));
            var (force, values) = (island.InverseTransformDirection(push).normalized, actionsOut.ContinuousActions);
            (values[0], values[1], values[2], values[3], values[4]) = (force.x, force.y, force.z, Keys.NoseDown, Keys.TurnRight);
        }

        void Show(bool hasMoved)
        {
            if (hasMoved) transform.position = island.TransformPoint(Bird.Position.ToVector3());
            transform.rotation = island.rotation * Bird.Rotation.ToQuaternion();
            body.SetVelocity(island.TransformDirection(Bird.Velocity.ToVector3()));
        }

        void OnCollisionEnter(Collision collision) => OnCollisionStay(collision);

        void OnCollisionStay(Collision collision) => isAtBoundary |= collision.collider.CompareTag(HummingbirdArea.BoundaryTag);
    }
}
