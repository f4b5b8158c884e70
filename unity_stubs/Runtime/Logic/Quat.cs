using System;

namespace Sparring.Logic
{
    /// <summary>A quaternion, in double precision and free of the engine.</summary>
    public readonly struct Quat
    {
        /// <summary>Stands for a rotation that is not known.</summary>
        public static readonly Quat Unknown = new Quat(Vec.Unknown, double.NaN);

        /// <summary>Its x, y and z.</summary>
        public readonly Vec Axis;

        /// <summary>Its w.</summary>
        public readonly double W;

        /// <summary>Makes one.</summary>
        public Quat(Vec axis, double w) => (Axis, W) = (axis, w);

        /// <summary>Its length, which is 1 for a rotation.</summary>
        public double Length => Math.Sqrt(Axis.Dot(Axis) + W * W);

        /// <summary>Nose down, then to the right, in degrees. The sign follows the yaw as given, unwrapped.</summary>
        public static Quat FromPitchAndYaw(double pitch, double yaw)
        {
            double p = pitch * Math.PI / 360, y = yaw * Math.PI / 360;
            var axis = new Vec(Math.Cos(y) * Math.Sin(p), Math.Sin(y) * Math.Cos(p), -Math.Sin(y) * Math.Sin(p));
            return new Quat(axis, Math.Cos(y) * Math.Cos(p));
        }

        /// <summary>Expresses a vector in this rotation's own axes.</summary>
        public Vec ToLocal(Vec vector)
        {
            var length = Length > 1e-9 ? Length : double.NaN;
            var twist = 2 * vector.Cross(Axis / length);
            return vector + W / length * twist + twist.Cross(Axis / length);
        }

        /// <summary>The angle to another rotation, in radians. It is exact for small turns.</summary>
        public double TurnTo(Quat other) =>
            2 * Math.Min(new Quat(Axis - other.Axis, W - other.W).Length, new Quat(Axis + other.Axis, W + other.W).Length);
    }
}
