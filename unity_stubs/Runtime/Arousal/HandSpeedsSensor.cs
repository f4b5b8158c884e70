using System;
using Sparring.Logic;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Sparring
{
    /// <summary>Sends a second of hand speeds. It comes with each arousal agent.</summary>
    [RequireComponent(typeof(BehaviorParameters))]
    public sealed class HandSpeedsSensor : SensorComponent
    {
        internal readonly float[] Window = new float[HandSpeeds.WindowSize];
        internal HandFeature Feature;

        // A subclass of the agent may have its own LateUpdate, which would hide one there.
        internal Action OnFrame;

        /// <inheritdoc/>
        public override ISensor[] CreateSensors() => new ISensor[] { new Sensor(Window, HandSpeeds.SensorName(Feature)) };

        internal BehaviorParameters SetBehavior()
        {
            var behavior = AgentSetup.SetBehavior(gameObject, Contract.HandEmpathy);
            behavior.UseChildSensors = behavior.UseChildActuators = false;
            return behavior;
        }

        // Called as the component is added in the editor. The Inspector compares a model with these settings
        // outside Play too. It is not in the agent, where a subclass's own Reset would hide it.
        void Reset() => SetBehavior();

        void LateUpdate() => OnFrame?.Invoke();

        sealed class Sensor : ISensor
        {
            readonly float[] window;
            readonly string name;

            public Sensor(float[] window, string name) => (this.window, this.name) = (window, name);

            public string GetName() => name;

            public ObservationSpec GetObservationSpec() => ObservationSpec.Vector(window.Length);

            public CompressionSpec GetCompressionSpec() => CompressionSpec.Default();

            public byte[] GetCompressedObservation() => null;

            public int Write(ObservationWriter writer)
            {
                writer.AddList(window);
                return window.Length;
            }

            public void Update() { }

            public void Reset() { }
        }
    }
}
