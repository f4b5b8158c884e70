using System;
using System.Collections.Generic;

namespace Sparring.Logic
{
    /// <summary>A block's faces, in Unity units.</summary>
    public sealed class Block
    {
        /// <summary>In a pattern, x is measured from its centre.</summary>
        public double Left, Right, Bottom, Top;

        /// <summary>Otherwise it is red.</summary>
        public bool IsBlue;

        internal bool IsTouched;

        /// <summary>Makes one from its centre and its size.</summary>
        public Block(double x, double y, double width, double height, bool isBlue) =>
            (Left, Right, Bottom, Top, IsBlue) = (x - width / 2, x + width / 2, y - height / 2, y + height / 2, isBlue);
    }

    /// <summary>A group of blocks that is placed as one.</summary>
    public sealed class Pattern
    {
        const int MostColumns = 4;
        const double GateShare = 9.0 / 25, BlockHeight = 2.11;
        const double ForcingGap = 6.9, FreeGap = 4.3, WidestGap = 10.5;

        /// <summary>Its width, and the point past its centre by which the next pattern is placed.</summary>
        public double Width, EndX;

        /// <summary>A course takes these over, so a pattern serves once.</summary>
        public List<Block> Blocks { get; } = new List<Block>();

        /// <summary>
        /// Draws one to four columns: a block on one side, or a gate with a block of each colour. Two columns that
        /// can force a flip leave time for one at the top speed.
        /// </summary>
        public static Pattern Draw(Random random)
        {
            var pattern = new Pattern();
            var x = random.Between(0.5, 8);
            bool? lastSingleIsBlue = null;
            for (int column = 0, count = random.Next(1, MostColumns + 1); column < count; column++)
            {
                bool isGate = random.Chance(GateShare), onCeiling = random.Chance(0.5), floorIsBlue = random.Chance(0.5);
                var singleIsBlue = isGate ? (bool?)null : floorIsBlue ^ onCeiling;
                var neverBothKill = (singleIsBlue ^ lastSingleIsBlue) == true;
                if (column > 0) x += random.Between(neverBothKill ? FreeGap : ForcingGap, WidestGap);
                lastSingleIsBlue = singleIsBlue;

                void Add(double y, bool isBlue) =>
                    pattern.Blocks.Add(new Block(x, y, random.Between(0.8, 1.05), BlockHeight, isBlue));
                if (isGate || !onCeiling) Add(random.Between(-2.12, -2.05), floorIsBlue);
                if (isGate || onCeiling) Add(random.Chance(0.85) ? 2.17 : 2.63, !floorIsBlue);
            }
            pattern.Width = x + random.Between(0.5, 8);
            pattern.EndX = pattern.Width / 2 + random.Between(0, 1.7);
            pattern.Shift(-pattern.Width / 2);
            return pattern;
        }

        /// <summary>Draws a pattern's blocks of one colour, and makes them all kill a red runner.</summary>
        public static Pattern DrawWithoutColours(Random random)
        {
            while (true)
            {
                var (pattern, dropped) = (Draw(random), random.Chance(0.5));
                pattern.Blocks.RemoveAll(block => block.IsBlue == dropped);
                pattern.Blocks.ForEach(block => block.IsBlue = true);
                if (pattern.Blocks.Count > 0) return pattern;
            }
        }

        internal void Shift(double distance) => Course.Shift(Blocks, distance);
    }
}
