using Sparring.Logic;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using UnityEngine;

namespace Sparring
{
    /// <summary>
    /// Reads how agitated a VR player is, from the speed of their hands. Subclass it, and write
    /// <see cref="OnNewPrediction"/>. It sets its own Behavior Parameters, and plays the shipped model unless they
    /// have another. It needs no Decision Requester.
    /// </summary>
    [RequireComponent(typeof(HandSpeedsSensor))]
    public abstract class HandEmpathyAgent : SteppedAgent
    {
        const float ShippedCalm = -0.011f, ShippedPanic = 0.807f;
        const int ReadingsPerLog = 50;

        /// <summary>The camera or, better, a point at the neck.</summary>
        [Tooltip("The camera or, better, a point at the neck.")]
        public Transform head;

        /// <summary>A hand that is inactive, or at the tracking space's origin, is lost.</summary>
        [Tooltip("A hand that is inactive, or at the tracking space's origin, is lost.")]
        public Transform leftHand, rightHand;

        /// <summary>The tracking space. If none is set, it is the nearest parent of the head and both hands.</summary>
        [Tooltip("The tracking space. If none is set, it is the nearest parent of the head and both hands.")]
        public Transform worldCenter;

        /// <summary>The share of each prediction that is let through. Don't Panic plays with 0.01.</summary>
        [Range(0.001f, 1), Tooltip("The share of each prediction that is let through. Don't Panic plays with 0.01.")]
        public float filterBeta = 0.5f;

        /// <summary>The one that the model was trained on. The shipped model's is Tracking.</summary>
        [Tooltip("The one that the model was trained on. The shipped model's is Tracking.")]
        public HandFeature feature = HandFeature.Tracking;

        /// <summary>The readings that <see cref="PanicLevel"/> takes for 0 and 1. A calibration sets them.</summary>
        [Range(-1, 1), Tooltip("The readings that count as fully calm and as full panic.")]
        public float calm = ShippedCalm, panic = ShippedPanic;

        /// <summary>Logs the reading once a second.</summary>
        public bool showDebug;

        ArousalReader reader;
        HandSpeedsSensor sensor;
        float? uncalibratedPanic;
        int readings;

        /// <summary>The filtered prediction, in [-1, 1].</summary>
        public float FilteredArousal => (float)Reader.Arousal;

        /// <summary>The arousal between <see cref="calm"/> and <see cref="panic"/>, from 0 to 1.</summary>
        public float PanicLevel => (float)PanicResponse.Level(Reader.Arousal, calm, panic);

        /// <summary>Whether a hand was seen at the latest step. While none is, the reading holds.</summary>
        public bool IsTracking => Reader.IsTracking;

        /// <summary>Whether <see cref="Calibrate"/> is still gathering.</summary>
        public bool IsCalibrating => Reader.IsCalibrating;

        ArousalReader Reader
        {
            get
            {
                if (reader != null) return reader;
                reader = new ArousalReader(feature, Report);
                reader.Calibrated += (low, high) => (calm, panic) = ((float)low, (float)high);
                return reader;
            }
        }

        /// <summary>Called 50 times a second with (y, y, 0), where y is <see cref="FilteredArousal"/>.</summary>
        public abstract void OnNewPrediction(Vector3 inference);

        /// <summary>Takes the next seconds of tracked movement for this player's calm.</summary>
        public void Calibrate(float seconds = 10) => Reader.Calibrate(seconds, uncalibratedPanic ??= panic);

        /// <summary>Forgets all movement, as for a new scene. A finished calibration stays.</summary>
        public void ResetReading() => reader = null;

        /// <summary>Called once when the agent is enabled, under the name that Don't Panic's ML-Agents had.</summary>
        public virtual void InitializeAgent() { }

        /// <summary>Called when an episode begins, under the name that Don't Panic's ML-Agents had.</summary>
        public virtual void AgentReset() { }

        /// <summary>Ends the episode, under the name that Don't Panic's ML-Agents had. The reading goes on.</summary>
        public void Done() => EndEpisode();

        /// <inheritdoc/>
        protected override void OnEnable()
        {
            sensor = AgentSetup.GetOrAdd<HandSpeedsSensor>(gameObject); // a saved scene may lack it
            var behavior = sensor.SetBehavior();
            if (feature == HandFeature.Tracking) Engine.UseModelUnlessSet(behavior, "Sparring/HandEmpathy");
            behavior.BehaviorType = BehaviorType.InferenceOnly; // a trainer that happens to listen gets no say
            (sensor.Feature, sensor.OnFrame) = (feature, ReadFrame);
            base.OnEnable();
        }

        /// <inheritdoc/>
        public override void Initialize() => InitializeAgent();

        /// <inheritdoc/>
        public override void OnEpisodeBegin() => AgentReset();

        void ReadFrame()
        {
            if (isActiveAndEnabled)
                Reader.Push(Poses.Read(Time.unscaledTimeAsDouble, worldCenter, head, leftHand, rightHand));
        }

        /// <inheritdoc/>
        protected sealed override void BeforeStep()
        {
            Reader.FilterBeta = Mathf.Clamp01(filterBeta);
            if (Reader.Advance(sensor.Window)) RequestDecision();
        }

        /// <inheritdoc/>
        public sealed override void OnActionReceived(ActionBuffers actions) => Reader.Accept(actions.ContinuousActions[0]);

        void Report()
        {
            readings = (readings + 1) % (2 * ReadingsPerLog);
            if (readings == 0 && (head == null || (leftHand == null && rightHand == null)))
                Debug.LogWarning($"{name} reads nothing. Set its Head and its hands in the Inspector.", this);
            if (showDebug && readings % ReadingsPerLog == 0) Debug.Log($"Arousal {FilteredArousal:F2}", this);
            OnNewPrediction(new Vector3(FilteredArousal, FilteredArousal, 0));
        }
    }
}
