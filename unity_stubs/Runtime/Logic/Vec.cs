using System;

namespace Sparring.Logic
{
    /// <summary>A vector in Unity's axes, in double precision and free of the engine.</summary>
    public readonly struct Vec
    {
        /// <summary>Stands for a position or direction that is not known.</summary>
        public static readonly Vec Unknown = new Vec(double.NaN, double.NaN, double.NaN);

        /// <summary>Right, up and forward.</summary>
        public readonly double X, Y, Z;

        /// <summary>Makes one.</summary>
        public Vec(double x, double y, double z) => (X, Y, Z) = (x, y, z);

        /// <summary>Whether it is not <see cref="Unknown"/>.</summary>
        public bool IsKnown => !double.IsNaN(X + Y + Z);

        /// <summary>Its length.</summary>
        public double Length => Math.Sqrt(Dot(this));

        /// <summary>Its direction, which is unknown if it has no length.</summary>
        public Vec Unit => Length > 1e-9 ? this / Length : Unknown;

        /// <summary>The dot product.</summary>
        public double Dot(Vec other) => X * other.X + Y * other.Y + Z * other.Z;

        /// <summary>The cross product.</summary>
        public Vec Cross(Vec other) =>
            new Vec(Y * other.Z - Z * other.Y, Z * other.X - X * other.Z, X * other.Y - Y * other.X);

        /// <summary>Adds.</summary>
        public static Vec operator +(Vec a, Vec b) => new Vec(a.X + b.X, a.Y + b.Y, a.Z + b.Z);

        /// <summary>Subtracts.</summary>
        public static Vec operator -(Vec a, Vec b) => new Vec(a.X - b.X, a.Y - b.Y, a.Z - b.Z);

        /// <summary>Scales.</summary>
        public static Vec operator *(double factor, Vec a) => new Vec(factor * a.X, factor * a.Y, factor * a.Z);

        /// <summary>Scales down.</summary>
        public static Vec operator /(Vec a, double divisor) => new Vec(a.X / divisor, a.Y / divisor, a.Z / divisor);
    }
}
