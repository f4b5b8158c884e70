using System;

namespace Sparring.Logic
{
    /// <summary>
    /// Keeps a dead zone around one hand's direction, as wide as the tracker is unsteady. Jitter reverses the
    /// acceleration from one 50 Hz sample to the next, which no shaking under 12.5 Hz does.
    /// </summary>
    sealed class JitterFilter
    {
        const int Samples = 25; // half a second
        const double Ignored = 0.002; // radians of jitter, about 1 mm at arm's length, which motion capture has too
        const double DeadZone = 6; // times the jitter beyond that

        readonly double[] variances = new double[Samples], sorted = new double[Samples];
        int oldest;
        Vec lastStep = Vec.Unknown, lastAcceleration = Vec.Unknown;
        Vec lag; // from the zone's centre to the direction

        /// <summary>Takes the direction's change since the last sample. Returns how far the zone moves, or NaN.</summary>
        public double Movement(Vec step)
        {
            // For white noise of deviation s on two axes, this dot product is -8 s * s on average.
            var acceleration = step - lastStep;
            var variance = -acceleration.Dot(lastAcceleration) / 8;
            (lastStep, lastAcceleration) = (step, acceleration);
            if (!double.IsNaN(variance))
            {
                variances[oldest] = Math.Max(variance, 0);
                oldest = (oldest + 1) % Samples;
            }
            variances.CopyTo(sorted, 0);
            Array.Sort(sorted); // for the median, so that one knock does not count
            var radius = DeadZone * Math.Max(Math.Sqrt(sorted[Samples / 2]) - Ignored, 0);

            var offset = lag + step;
            if (!offset.IsKnown) return double.NaN;
            var distance = offset.Length;
            lag = distance > radius ? radius / distance * offset : offset;
            return Math.Max(distance - radius, 0);
        }
    }
}
