using System;

namespace Sparring.Logic
{
    /// <summary>
    /// Judges each frame's move of one hand, or turn of the head. One that outruns its own recent top speed is a
    /// snap turn, a recentring or a tracking fault.
    /// </summary>
    sealed class JumpFilter
    {
        const double Factor = 3, Margin = 6; // the margin is in radians a second
        const double TopSpeedSeconds = 0.3;
        const int MostJumps = 2; // in a row: out and back. A third is a real, sudden start
        const double ShortestFrame = 1.0 / 120; // over less, tracker jitter would pass for speed

        double topSpeed;
        int jumps;

        public bool IsJump(double radians, double seconds)
        {
            if (double.IsNaN(radians)) return false;
            var speed = radians / Math.Max(seconds, ShortestFrame);
            if (speed > Factor * topSpeed + Margin && jumps < MostJumps)
            {
                jumps++;
                return true;
            }
            topSpeed = Math.Max(speed, topSpeed * Math.Exp(-seconds / TopSpeedSeconds));
            jumps = 0;
            return false;
        }
    }
}
