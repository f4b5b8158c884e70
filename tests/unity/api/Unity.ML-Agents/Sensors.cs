using System;
using System.Collections.Generic;
using System.Linq;
using Simulated;
using UnityEngine;

namespace Unity.MLAgents.Sensors
{
    public enum ObservationType { Default, GoalSignal }

    public struct ObservationSpec
    {
        internal int Size;
        public static ObservationSpec Vector(int length, ObservationType obsType = ObservationType.Default) => new ObservationSpec { Size = length };
    }

    public struct CompressionSpec { public static CompressionSpec Default() => default; }

    public class ObservationWriter
    {
        internal float[] Values;
        public void AddList(IList<float> data, int writeOffset = 0) => data.CopyTo(Values, writeOffset);
    }

    public interface ISensor
    {
        ObservationSpec GetObservationSpec();
        int Write(ObservationWriter writer);
        byte[] GetCompressedObservation();
        void Update();
        void Reset();
        CompressionSpec GetCompressionSpec();
        string GetName();
    }

    public abstract class SensorComponent : MonoBehaviour { public abstract ISensor[] CreateSensors(); }

    public class VectorSensor : ISensor
    {
        readonly List<float> values = new List<float>();
        readonly int size;
        readonly string name;
        internal Action Refill;

        public VectorSensor(int observationSize, string name = null, ObservationType observationType = ObservationType.Default) =>
            (size, this.name) = (observationSize, name ?? $"VectorSensor_size{observationSize}");

        public void AddObservation(IList<float> observation) => values.AddRange(observation);
        public ObservationSpec GetObservationSpec() => ObservationSpec.Vector(size);
        public virtual byte[] GetCompressedObservation() => null;
        public CompressionSpec GetCompressionSpec() => default;
        public string GetName() => name;
        public void Reset() => values.Clear();

        public void Update()
        {
            values.Clear();
            Refill?.Invoke();
        }

        public int Write(ObservationWriter writer)
        {
            if (values.Count != size) Debug.LogWarning($"{values.Count} observations were made, for a size of {size}.");
            writer.AddList(values.Take(size).ToList());
            return size;
        }
    }

    public abstract class RayPerceptionSensorComponentBase : SensorComponent
    {
        public string SensorName { get; set; } = "RayPerceptionSensor";
        public List<string> DetectableTags { get; set; }
        public int RaysPerDirection { get; set; } = 3;
        public float MaxRayDegrees { get; set; } = 70;
        public float SphereCastRadius { get; set; } = 0.5f;
        public float RayLength { get; set; } = 20;

        public override ISensor[] CreateSensors()
        {
            if (SphereCastRadius != 0) throw new NotSupportedException();
            var sensor = new VectorSensor((2 * RaysPerDirection + 1) * (DetectableTags.Count + 2), SensorName);
            sensor.Refill = () =>
            {
                for (var ray = 0; ray <= 2 * RaysPerDirection; ray++)
                {
                    // Ahead, and then outward in pairs, the right one first.
                    var degrees = ray == 0 ? 0 : (ray + 1) / 2 * MaxRayDegrees / RaysPerDirection * (ray % 2 == 1 ? 1 : -1);
                    var direction = transform.TransformDirection(Quaternion.Euler(0, degrees, 0) * new Vector3(0, 0, 1));
                    var (hit, distance) = Shapes.Raycast(transform.position, direction, RayLength);
                    sensor.AddObservation(DetectableTags.Select(tag => hit != null && hit.CompareTag(tag) ? 1f : 0).ToList());
                    sensor.AddObservation(new[] { hit == null ? 1 : 0, distance / RayLength });
                }
            };
            return new ISensor[] { sensor };
        }
    }

    public class RayPerceptionSensorComponent3D : RayPerceptionSensorComponentBase { }
}
