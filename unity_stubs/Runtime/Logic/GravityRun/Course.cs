using System;
using System.Collections.Generic;

namespace Sparring.Logic
{
    /// <summary>The blocks that scroll toward a runner.</summary>
    public sealed class Course
    {
        /// <summary>The corridor's surfaces.</summary>
        public const double Floor = -3.095, Ceiling = 3.075;

        const double PlacedAt = 21.3, NextWhenAt = 12.9645, RemovedAt = -14;

        readonly Func<Pattern> nextPattern;
        readonly List<Block> blocks = new List<Block>();
        double end;
        int steps;

        /// <summary>Places the first pattern.</summary>
        public Course(Func<Pattern> nextPattern)
        {
            this.nextPattern = nextPattern;
            Place(PlacedAt);
        }

        /// <summary>Those near enough to matter.</summary>
        public IReadOnlyList<Block> Blocks => blocks;

        /// <summary>Units a second. It rises at each whole second.</summary>
        public double Speed => Math.Min(10 + 0.1 * (steps / 50 + 1), 18);

        /// <summary>Scrolls for one physics step.</summary>
        public void Step()
        {
            var distance = Speed * Contract.PhysicsStep;
            steps++;
            end -= distance;
            Shift(blocks, -distance);
            blocks.RemoveAll(block => block.Right < RemovedAt);
            if (end <= NextWhenAt) Place(PlacedAt - (NextWhenAt - end)); // as at the very moment that it got there
        }

        void Place(double leftEdge)
        {
            var pattern = nextPattern();
            var centre = leftEdge + pattern.Width / 2;
            pattern.Shift(centre);
            blocks.AddRange(pattern.Blocks);
            end = centre + pattern.EndX;
        }

        internal static void Shift(List<Block> blocks, double distance)
        {
            foreach (var block in blocks) (block.Left, block.Right) = (block.Left + distance, block.Right + distance);
        }
    }
}
