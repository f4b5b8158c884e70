using System;

namespace Sparring.Logic
{
    /// <summary>How colours swap in Gravity Run.</summary>
    public enum Level
    {
        /// <summary>Every 5 to 10 seconds, and then the runner is invincible for 0.35.</summary>
        Normal,

        /// <summary>Every 1.5 to 4 seconds, with 0.1 of invincibility. The timer is a tenth input.</summary>
        Hard,

        /// <summary>Never, and every block kills.</summary>
        NoColours,
    }

    /// <summary>A runner's colour. It starts red, and outlasts an episode.</summary>
    public sealed class ColourTimer
    {
        readonly Func<int> nextWait;
        int sinceSwap;

        /// <summary><paramref name="nextWait"/> gives physics steps, as <see cref="DrawWait"/> does.</summary>
        public ColourTimer(Level level, Func<int> nextWait) => (Level, this.nextWait, ToSwap) = (level, nextWait, nextWait());

        /// <summary>Its rules.</summary>
        public Level Level { get; }

        /// <summary>Otherwise it is red.</summary>
        public bool IsBlue { get; private set; }

        /// <summary>Physics steps.</summary>
        public int ToSwap { get; private set; }

        /// <summary>Whether a swap was too recent for a block to kill.</summary>
        public bool IsInvincible => Level != Level.NoColours && sinceSwap < (Level == Level.Hard ? 5 : 18);

        /// <summary>Draws the physics steps from one swap to the next.</summary>
        public static int DrawWait(Level level, Random random) =>
            (int)Math.Ceiling((level == Level.Hard ? random.Between(1.5, 4) : random.Between(5, 10)) / Contract.PhysicsStep);

        /// <summary>Runs for one physics step.</summary>
        public void Step()
        {
            if (Level == Level.NoColours) return;
            sinceSwap++;
            if (--ToSwap <= 0) (IsBlue, ToSwap, sinceSwap) = (!IsBlue, nextWait(), 0);
        }
    }
}
