using Unity.MLAgents.Actuators;
using UnityEngine;

namespace Unity.MLAgents.Actuators
{
    public struct ActionSpec
    {
        public int[] BranchSizes;
        public ActionSpec(int numContinuousActions = 0, int[] discreteBranchSizes = null) =>
            (NumContinuousActions, BranchSizes) = (numContinuousActions, discreteBranchSizes ?? new int[0]);
        public int NumContinuousActions { get; set; }
    }

    public readonly struct ActionSegment<T> where T : struct
    {
        public ActionSegment(T[] actionArray) => Array = actionArray;
        public T[] Array { get; }
        public T this[int index] { get => Array[index]; set => Array[index] = value; }
    }

    public readonly struct ActionBuffers
    {
        public ActionBuffers(float[] continuousActions, int[] discreteActions) =>
            (ContinuousActions, DiscreteActions) = (new ActionSegment<float>(continuousActions), new ActionSegment<int>(discreteActions));
        public ActionSegment<float> ContinuousActions { get; }
        public ActionSegment<int> DiscreteActions { get; }
    }
}

namespace Unity.MLAgents.Policies
{
    public enum BehaviorType { Default, HeuristicOnly, InferenceOnly }

    public class BrainParameters
    {
        public int VectorObservationSize = 1;
        public int NumStackedVectorObservations = 1;
        public ActionSpec ActionSpec { get; set; } = new ActionSpec(0, new[] { 1 });
    }

    public class BehaviorParameters : MonoBehaviour
    {
        public BrainParameters BrainParameters { get; } = new BrainParameters();
        public string BehaviorName { get; set; } = "My Behavior";
        public BehaviorType BehaviorType { get; set; }
        public bool UseChildSensors { get; set; } = true;
        public bool UseChildActuators { get; set; } = true;
#if ML_AGENTS_4
        public InferenceEngine.ModelAsset Model { get; set; }
#elif ML_AGENTS_3
        public Sentis.ModelAsset Model { get; set; }
#else
        public Barracuda.NNModel Model { get; set; }
#endif
    }
}
