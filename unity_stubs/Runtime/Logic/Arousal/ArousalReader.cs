using System;
using System.Collections.Generic;

namespace Sparring.Logic
{
    /// <summary>
    /// Everything of reading arousal but the model: it queues each 50 Hz step until the model can be asked, and
    /// filters and calibrates the answers.
    /// </summary>
    public sealed class ArousalReader
    {
        const int LongestQueue = 3; // beyond it, one prediction stands for all that wait, so that no lag builds up
        const int MostWaiting = 16; // above a frame's worth; more means that the game's clock has stopped
        const double LeastSpan = 0.25;

        readonly HandSpeeds speeds;
        readonly Action onReading;
        readonly Queue<float[]> waiting = new Queue<float[]>(); // null where no hand was seen
        readonly Stack<float[]> spare = new Stack<float[]>(); // since garbage makes a headset stutter
        readonly Queue<bool> asked = new Queue<bool>();
        int samples, baselineCount, baselineWanted;
        double baselineTotal, modelPanic;

        /// <summary>Calls <paramref name="onReading"/> once for each step, when its reading is known.</summary>
        public ArousalReader(HandFeature feature, Action onReading)
        {
            this.onReading = onReading;
            speeds = new HandSpeeds(feature);
            speeds.Stepped += Enqueue;
        }

        /// <summary>The share of each prediction that is let through.</summary>
        public double FilterBeta { get; set; } = 0.5;

        /// <summary>The filtered prediction, in [-1, 1].</summary>
        public double Arousal { get; private set; }

        /// <summary>Whether a hand was seen at the latest step.</summary>
        public bool IsTracking { get; private set; }

        /// <summary>Whether <see cref="Calibrate"/> is still gathering.</summary>
        public bool IsCalibrating => baselineCount < baselineWanted;

        /// <summary>Raised with this player's calm and panic, when a calibration ends.</summary>
        public event Action<double, double> Calibrated;

        /// <summary>Takes a frame.</summary>
        public void Push(in PoseFrame frame) => speeds.Push(frame);

        void Enqueue(bool isSeen)
        {
            if (waiting.Count == MostWaiting) Recycle(waiting.Dequeue());
            var window = !isSeen ? null : spare.Count > 0 ? spare.Pop() : new float[HandSpeeds.WindowSize];
            if (isSeen) speeds.Window.CopyTo(window, 0);
            waiting.Enqueue(window);
        }

        void Recycle(float[] window)
        {
            if (window != null) spare.Push(window);
        }

        /// <summary>
        /// Moves on to the next step. If it returns true, ask the model about <paramref name="observation"/>, and
        /// give its answer to <see cref="Accept"/>.
        /// </summary>
        public bool Advance(float[] observation)
        {
            var needsModel = false;
            asked.Clear();
            for (var count = waiting.Count > LongestQueue ? waiting.Count : Math.Min(waiting.Count, 1); count > 0; count--)
            {
                var window = waiting.Dequeue();
                window?.CopyTo(observation, 0);
                needsModel |= window != null;
                asked.Enqueue(window != null);
                Recycle(window);
            }
            if (!needsModel) Accept(0);
            return needsModel;
        }

        /// <summary>Takes the model's answer. Where no hand was seen, the reading holds.</summary>
        public void Accept(double prediction)
        {
            prediction = Numbers.Clamp(prediction, -1, 1);
            while (asked.Count > 0)
            {
                IsTracking = asked.Dequeue() && !double.IsNaN(prediction);
                if (IsTracking)
                {
                    Arousal += FilterBeta * (prediction - Arousal);
                    samples = Math.Min(samples + 1, HandSpeeds.Samples);
                    if (IsCalibrating && samples == HandSpeeds.Samples) AddToBaseline(prediction);
                }
                onReading();
            }
        }

        /// <summary>Takes the next seconds of tracked movement for this player's calm.</summary>
        public void Calibrate(double seconds, double panic)
        {
            if (!(seconds >= HandSpeeds.Step && seconds < 1e6))
                throw new ArgumentOutOfRangeException(nameof(seconds), seconds, "Give a few seconds.");
            (baselineTotal, baselineCount, modelPanic) = (0, 0, panic);
            baselineWanted = (int)Math.Round(seconds / HandSpeeds.Step);
        }

        void AddToBaseline(double prediction)
        {
            baselineTotal += prediction;
            if (++baselineCount < baselineWanted) return;
            // A restless player must still be able to reach panic.
            var calm = Math.Min(baselineTotal / baselineCount, 1 - LeastSpan);
            Calibrated?.Invoke(calm, Math.Max(modelPanic, calm + LeastSpan));
        }
    }
}
