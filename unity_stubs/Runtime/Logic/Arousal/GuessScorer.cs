using System;

namespace Sparring.Logic
{
    /// <summary>Pays for guesses at a label, and keeps the accuracy by which lessons advance.</summary>
    public sealed class GuessScorer
    {
        const int GuessesPerAccuracy = 100;

        double lastThreshold = double.NaN;
        int guesses, hits;

        /// <summary>Raised with the share of each hundred guesses that hit, all at one threshold.</summary>
        public event Action<double> Measured;

        /// <summary>How far a guess, which is clamped to [-1, 1], lies from the label.</summary>
        public static double Error(double guess, double label) => Math.Abs(Numbers.Clamp(guess, -1, 1) - label);

        /// <summary>A hit earns 1. A miss earns nothing or, if rewards are frequent, its closeness.</summary>
        public double Reward(double error, double threshold, bool isFrequent)
        {
            var closeness = 1 - 2.16395 * Math.Tanh(error);
            if (threshold != lastThreshold) (lastThreshold, guesses, hits) = (threshold, 0, 0);
            hits += closeness >= threshold ? 1 : 0;
            if (++guesses == GuessesPerAccuracy)
            {
                Measured?.Invoke((double)hits / guesses);
                guesses = hits = 0;
            }
            return closeness >= threshold ? 1 : isFrequent ? closeness : 0;
        }
    }
}
