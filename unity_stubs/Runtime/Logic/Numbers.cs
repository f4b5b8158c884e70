using System;

namespace Sparring.Logic
{
    static class Numbers
    {
        public static double Clamp(double value, double low, double high) => Math.Min(Math.Max(value, low), high);

        public static double Hypot(double a, double b) => Math.Sqrt(a * a + b * b);

        public static double Between(this Random random, double low, double high) =>
            low + (high - low) * random.NextDouble();

        public static bool Chance(this Random random, double share) => random.NextDouble() < share;
    }
}
