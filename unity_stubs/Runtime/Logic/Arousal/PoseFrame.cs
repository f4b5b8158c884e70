using System.Globalization;
using System.Linq;

namespace Sparring.Logic
{
    /// <summary>One frame's poses, in the tracking space. A lost pose is unknown, or all zeros.</summary>
    public struct PoseFrame
    {
        /// <summary>The first line of a recording that <c>sparring arousal</c> reads.</summary>
        public const string CsvHeader =
            "time,head_x,head_y,head_z,head_qx,head_qy,head_qz,head_qw,left_x,left_y,left_z,right_x,right_y,right_z";

        /// <summary>Seconds, on any steady clock.</summary>
        public double Time;

        /// <summary>Positions.</summary>
        public Vec Head, Left, Right;

        /// <summary>The head's rotation.</summary>
        public Quat Rotation;

        /// <summary>Writes a line below <see cref="CsvHeader"/>, with decimal points in every locale.</summary>
        public string ToCsv()
        {
            double[] poses =
            {
                Head.X, Head.Y, Head.Z, Rotation.Axis.X, Rotation.Axis.Y, Rotation.Axis.Z, Rotation.W,
                Left.X, Left.Y, Left.Z, Right.X, Right.Y, Right.Z,
            };
            return Time.ToString("F7", CultureInfo.InvariantCulture) + "," + string.Join(",", poses.Select(Cell));
        }

        static string Cell(double value) =>
            double.IsNaN(value) || double.IsInfinity(value) ? "" : ((float)value).ToString("R", CultureInfo.InvariantCulture);
    }
}
