using System;

namespace Sparring.Logic
{
    /// <summary>How Don't Panic answers a panic level, from 0 for calm to 1.</summary>
    public static class PanicResponse
    {
        /// <summary>Where a reading lies between calm and panic, from 0 to 1.</summary>
        public static double Level(double arousal, double calm, double panic) =>
            panic > calm ? Numbers.Clamp((arousal - calm) / (panic - calm), 0, 1) : arousal > calm ? 1 : 0;

        /// <summary>In degrees. It narrows as the player panics, and never closes.</summary>
        public static double FlashlightAngle(double level) => Math.Max(40 - 52 * level * level, 6);

        /// <summary>From 1.45 when calm to 0.7.</summary>
        public static double FlashlightIntensity(double level) => 1.45 - 0.75 * level;

        /// <summary>From 0.85 when calm to 1.5.</summary>
        public static double HeartbeatPitch(double level) => 0.85 + 0.65 * level;
    }
}
