using Sparring.Logic;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using UnityEngine;

namespace Sparring
{
    /// <summary>
    /// Trains a model for <see cref="HandEmpathyAgent"/>, as the mock game <c>arousal</c> does: an episode is one
    /// guess at one second of a clip, from the <see cref="ClipLibrary"/> above it. It reads the environment
    /// parameters <c>threshold</c> and <c>frequent_reward</c>, and reports the stat by which lessons advance.
    /// </summary>
    [RequireComponent(typeof(HandSpeedsSensor))]
    public sealed class ClipTrainingAgent : Agent
    {
        ClipLibrary library;
        GuessScorer scorer;
        HandSpeedsSensor sensor;
        System.Random random;
        float label;

        /// <inheritdoc/>
        protected override void OnEnable()
        {
            library = GetComponentInParent<ClipLibrary>();
            if (library == null) Debug.LogError($"{name} must lie below a Clip Library.", this);
            if (library == null || !library.IsUsable()) return; // so that no trainer learns from a broken scene
            sensor = AgentSetup.GetOrAdd<HandSpeedsSensor>(gameObject);
            sensor.Feature = library.feature;
            base.OnEnable();
        }

        /// <inheritdoc/>
        protected override void OnDisable()
        {
            if (sensor != null) base.OnDisable();
        }

        /// <inheritdoc/>
        public override void Initialize()
        {
            (random, scorer) = (AgentSetup.NewRandom(), new GuessScorer());
            scorer.Measured += accuracy => Academy.Instance.StatsRecorder.Add("Arousal/Accuracy", (float)accuracy);
        }

        /// <inheritdoc/>
        public override void OnEpisodeBegin() => label = library.Draw(random, sensor.Window);

        /// <inheritdoc/>
        public override void OnActionReceived(ActionBuffers actions)
        {
            var parameters = Academy.Instance.EnvironmentParameters;
            var error = GuessScorer.Error(actions.ContinuousActions[0], label);
            var isFrequent = parameters.GetWithDefault("frequent_reward", 0) > 0.5f;
            SetReward((float)scorer.Reward(error, parameters.GetWithDefault("threshold", 0.7f), isFrequent));
            Academy.Instance.StatsRecorder.Add("Arousal/Error", (float)error);
            EndEpisode();
        }

        /// <summary>With no trainer and no model, it guesses 0.</summary>
        public override void Heuristic(in ActionBuffers actionsOut) { }
    }
}
