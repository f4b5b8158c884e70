using System;

namespace Sparring.Logic
{
    /// <summary>One flower: a cup that holds the tip of a beak, around a cone of nectar. Lengths are metres.</summary>
    public sealed class Blossom
    {
        /// <summary>The radius of the petals' rim.</summary>
        public const double PetalRadius = 0.036;

        /// <summary>The radius of the nectar's surface, and its height above the centre.</summary>
        public const double NectarRadius = 0.0105, NectarHeight = 0.0243;

        /// <summary>A hundred sips of 0.01 leave a trace in the course's game, so there is one more.</summary>
        public const int Sips = 101;

        const double NectarFoot = 0.0033, SipDistance = 0.008, Skin = 0.001;

        // The cup's profile: distance from the axis, and height above the centre.
        static readonly double[] CupR = { 0, 0.004, 0.010, PetalRadius }, CupH = { -0.006, 0, 0.025, 0.031 };

        /// <summary>Its centre, and the unit vector out of its opening, in the island's frame.</summary>
        public Vec Centre, Axis;

        /// <summary>At 0, the bird and its rays pass through it.</summary>
        public int SipsLeft = Sips;

        (double r, double h, Vec outward) Locate(Vec point)
        {
            var h = (point - Centre).Dot(Axis);
            var outward = point - Centre - h * Axis;
            return (Math.Max(outward.Length, 1e-12), h, outward);
        }

        static double CupHeight(double r)
        {
            var i = r < CupR[1] ? 0 : r < CupR[2] ? 1 : 2;
            return CupH[i] + (CupH[i + 1] - CupH[i]) * Math.Min((r - CupR[i]) / (CupR[i + 1] - CupR[i]), 1);
        }

        // The shortest move from a point to a segment that begins at the origin.
        static (double r, double h) WayTo(double r, double h, double endR, double endH)
        {
            var along = Numbers.Clamp((r * endR + h * endH) / (endR * endR + endH * endH), 0, 1);
            return (along * endR - r, along * endH - h);
        }

        /// <summary>The shift that puts a tip back on the cup, if it has just gone through from above.</summary>
        public Vec? Catch(Vec tipBefore, Vec tip)
        {
            var before = Locate(tipBefore);
            var (r, h, outward) = Locate(tip);
            if (before.h < CupHeight(before.r) - Skin || h >= CupHeight(r) || r >= PetalRadius) return null;
            (double r, double h) best = (double.PositiveInfinity, 0);
            for (var i = 0; i + 1 < CupR.Length; i++)
            {
                var way = WayTo(r - CupR[i], h - CupH[i], CupR[i + 1] - CupR[i], CupH[i + 1] - CupH[i]);
                if (Numbers.Hypot(way.r, way.h) < Numbers.Hypot(best.r, best.h)) best = way;
            }
            return best.r / r * outward + best.h * Axis;
        }

        /// <summary>Whether a tip is near enough to the nectar to drink.</summary>
        public bool CanSip(Vec tip)
        {
            const double flare = NectarRadius - NectarFoot;
            var (r, h, _) = Locate(tip);
            var level = Numbers.Clamp(h, 0, NectarHeight);
            if (r - NectarFoot <= level * flare / NectarHeight) return Math.Abs(h - level) < SipDistance;
            var way = WayTo(r - NectarFoot, h, flare, NectarHeight);
            return Numbers.Hypot(way.r, way.h) < SipDistance;
        }
    }
}
