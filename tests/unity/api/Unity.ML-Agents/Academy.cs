using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using Simulated;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using UnityEngine;

[assembly: InternalsVisibleTo("Harness")]

namespace Unity.MLAgents
{
    sealed record Entry(Agent Agent, float[][] Observations, float Reward, bool Done, bool Interrupted);

    public enum StatAggregationMethod { Average }

    public sealed class StatsRecorder
    {
        internal readonly List<(string, float)> Values = new List<(string, float)>();
        public void Add(string key, float value, StatAggregationMethod aggregationMethod = StatAggregationMethod.Average) => Values.Add((key, value));
    }

    public sealed class EnvironmentParameters
    {
        internal readonly Dictionary<string, float> Values = new Dictionary<string, float>();
        public float GetWithDefault(string key, float defaultValue) => Values.GetValueOrDefault(key, defaultValue);
    }

    /// Steps in the order of the real one: requests, counters, observations, one exchange, actions.
    public class Academy
    {
        internal readonly List<Agent> Agents = new List<Agent>();
        internal readonly List<Entry> Outbox = new List<Entry>();
        internal Action Exchange { get; set; }
        int steps;
        bool hasReset;

        Academy() => World.FixedUpdate += Step;

        public static Academy Instance { get; } = new Academy();
        public static bool IsInitialized => true;
        public EnvironmentParameters EnvironmentParameters { get; } = new EnvironmentParameters();
        public StatsRecorder StatsRecorder { get; } = new StatsRecorder();
        public event Action<int> AgentPreStep;

        internal void ResetAll()
        {
            (steps, hasReset) = (0, true);
            Agents.ForEach(agent => agent.Restart());
        }

        void Step()
        {
            if (!hasReset) ResetAll();
            AgentPreStep?.Invoke(steps++);
            Agents.ForEach(agent => agent.Ask());
            Exchange();
            Outbox.Clear();
            Agents.ForEach(agent => agent.Act());
        }
    }

    [RequireComponent(typeof(Agent))]
    public class DecisionRequester : MonoBehaviour
    {
        public int DecisionPeriod = 5;
        public bool TakeActionsBetweenDecisions = true;

        void Awake() => Academy.Instance.AgentPreStep += step =>
        {
            if (step % DecisionPeriod == 0) GetComponent<Agent>().RequestDecision();
            if (TakeActionsBetweenDecisions) GetComponent<Agent>().RequestAction();
        };
    }

    [RequireComponent(typeof(BehaviorParameters))]
    public class Agent : MonoBehaviour
    {
        public int MaxStep;
        internal ISensor[] Sensors;
        internal ActionBuffers Actions;
        VectorSensor vector;
        float reward;
        int steps;
        bool wantsDecision, wantsAction, isDone;

        internal BehaviorParameters Behavior => GetComponent<BehaviorParameters>();

#if ML_AGENTS_3 || ML_AGENTS_4
        protected internal virtual void Awake() { }
#endif

        protected virtual void OnEnable()
        {
            if (Behavior.BehaviorType == BehaviorType.InferenceOnly && Behavior.Model == null)
                throw new InvalidOperationException("Inference needs a model.");
            Academy.Instance.Agents.Add(this);
            ClearActions();
            Initialize();
            InitializeSensors();
        }

        internal void InitializeSensors()
        {
            var parts = GetComponentsInChildren<SensorComponent>(false).Where(part => Behavior.UseChildSensors || part.gameObject == gameObject);
            var size = Behavior.BrainParameters.VectorObservationSize;
            vector = size > 0 ? new VectorSensor(size) : null;
            Sensors = parts.SelectMany(part => part.CreateSensors()).Append(vector).Where(sensor => sensor != null)
                .OrderBy(sensor => sensor.GetName(), StringComparer.OrdinalIgnoreCase).ToArray();
        }

        protected virtual void OnDisable() => Academy.Instance.Agents.Remove(this);
        public virtual void Initialize() { }
        public virtual void OnEpisodeBegin() { }
        public virtual void CollectObservations(VectorSensor sensor) { }
        public virtual void OnActionReceived(ActionBuffers actions) { }
        public virtual void Heuristic(in ActionBuffers actionsOut) => Debug.LogWarning("Heuristic is not implemented.");
        public void AddReward(float increment) => reward += increment;
        public void SetReward(float reward) => this.reward = reward;
        public void RequestDecision() => wantsDecision = wantsAction = true;
        public void RequestAction() => wantsAction = true;
        public void EndEpisode() => End(interrupted: false);

        void End(bool interrupted)
        {
            if (!isDone)
            {
                Send(done: true, interrupted);
                wantsAction = false;
            }
            Restart();
        }

        internal void Restart()
        {
            steps = 0;
            ClearActions();
            OnEpisodeBegin();
        }

        void ClearActions()
        {
            var spec = Behavior.BrainParameters.ActionSpec;
            Actions = new ActionBuffers(new float[spec.NumContinuousActions], new int[spec.BranchSizes.Length]);
        }

        internal void Ask()
        {
            steps++;
            if (wantsDecision) Send(done: false, interrupted: false);
        }

        void Send(bool done, bool interrupted)
        {
            foreach (var sensor in Sensors) sensor.Update();
            CollectObservations(vector);
            var observations = Sensors.Select(sensor =>
            {
                var writer = new ObservationWriter { Values = new float[sensor.GetObservationSpec().Size] };
                sensor.Write(writer);
                return writer.Values;
            });
            var entry = new Entry(this, observations.ToArray(), reward, done, interrupted);
            (reward, isDone, wantsDecision) = (0, done, false);
            if (Behavior.BehaviorType != BehaviorType.HeuristicOnly) Academy.Instance.Outbox.Add(entry);
            else if (!done) Heuristic(Actions);
        }

        internal void Act()
        {
            if (wantsAction)
            {
                wantsAction = false;
                OnActionReceived(Actions);
            }
            if (MaxStep > 0 && steps >= MaxStep) End(interrupted: true);
        }
    }
}
