using System;

namespace Sparring.Logic
{
    /// <summary>One episode of Gravity Run. It uses no engine physics, so that it runs exactly as the mock does.</summary>
    public sealed class Runner
    {
        /// <summary>The runner stays at this x. It is a capsule of this radius, twice as tall as wide.</summary>
        public const double X = -5.46, Radius = 0.4063;

        const double FloorY = -2.2824, CeilingY = 2.2624, Gravity = 19.62;
        const double FloorRay = -2.65, CeilingRay = 2.62, RayLength = 20;
        const int Cooldown = 13; // physics steps: the first whole number past 0.25 s

        double velocity;
        int cooldown;

        /// <summary>Drops the runner at the start of a course.</summary>
        public Runner(Course course, ColourTimer colour) => (Course, Colour) = (course, colour);

        /// <summary>What it runs on.</summary>
        public Course Course { get; }

        /// <summary>Blocks of this colour are harmless.</summary>
        public ColourTimer Colour { get; }

        /// <summary>The height of its centre.</summary>
        public double Y { get; private set; } = -1.1;

        /// <summary>Which side is its own. That changes at the instant of a flip.</summary>
        public bool OnCeiling { get; private set; }

        double Way => OnCeiling ? 1 : -1;

        /// <summary>The floats of <see cref="Observe"/>.</summary>
        public static int Inputs(Level level) => level == Level.Hard ? 10 : 9;

        /// <summary>Reverses gravity, unless the last flip was too recent.</summary>
        public void Flip()
        {
            if (cooldown > 0) return;
            (OnCeiling, cooldown) = (!OnCeiling, Cooldown);
            velocity += Way * (20 + 2.4 * (Course.Speed - 10));
        }

        /// <summary>Runs for one physics step. Returns whether it has just met a block that kills.</summary>
        public bool Step()
        {
            velocity += Way * Gravity * Contract.PhysicsStep;
            var free = Y + velocity * Contract.PhysicsStep;
            Y = Numbers.Clamp(free, FloorY, CeilingY);
            if (Y != free) velocity = 0;
            cooldown--;
            Course.Step();
            Colour.Step();

            var dies = false;
            foreach (var block in Course.Blocks)
            {
                var across = Math.Max(Math.Max(block.Left - X, X - block.Right), 0);
                var along = Math.Max(Math.Max(block.Bottom - Y, Y - block.Top) - Radius, 0);
                var touches = Numbers.Hypot(across, along) < Radius;
                dies |= touches && !block.IsTouched && block.IsBlue != Colour.IsBlue && !Colour.IsInvincible;
                block.IsTouched = touches;
            }
            return dies;
        }

        /// <summary>
        /// Writes the distance and danger of the two nearest blocks on each side, own side first; whether any is
        /// overhead; and on the hard level the distance that will scroll by before the swap.
        /// </summary>
        public void Observe(float[] into)
        {
            Cast(OnCeiling ? CeilingRay : FloorRay, into, 0);
            Cast(OnCeiling ? FloorRay : CeilingRay, into, 2);
            into[8] = 0;
            foreach (var block in Course.Blocks)
            {
                bool Spans(double x) => block.Left <= x && x <= block.Right;
                if ((Spans(X - Radius) || Spans(X + Radius)) && (OnCeiling ? block.Bottom <= Y : block.Top >= Y)) into[8] = 1;
            }
            if (Colour.Level == Level.Hard)
                into[9] = (float)Math.Min(Colour.ToSwap * Contract.PhysicsStep * Course.Speed / RayLength, 1);
        }

        void Cast(double height, float[] into, int slot)
        {
            Block first = null, second = null;
            foreach (var block in Course.Blocks)
            {
                if (block.Bottom > height || block.Top < height || block.Right < X || block.Left > X + RayLength) continue;
                if (first == null || block.Left < first.Left) (first, second) = (block, first);
                else if (second == null || block.Left < second.Left) second = block;
            }
            Report(first, into, slot);
            Report(second, into, slot + 4);
        }

        void Report(Block block, float[] into, int slot)
        {
            into[slot] = block == null ? 1 : (float)(Math.Max(block.Left - X, 0) / RayLength);
            into[slot + 1] = block != null && block.IsBlue != Colour.IsBlue ? 1 : 0;
        }
    }
}
