using System;

namespace Sparring.Logic
{
    /// <summary>The axes in which a hand's direction from the head is taken.</summary>
    public enum HandFeature
    {
        /// <summary>The play area's, so that turning the head reads as nothing.</summary>
        Tracking,

        /// <summary>The head's, as in Don't Panic, where looking around reads as movement.</summary>
        Head,
    }

    /// <summary>Turns poses at any frame rate into hand speeds at 50 Hz, leaving out whatever is not movement.</summary>
    public sealed class HandSpeeds
    {
        /// <summary>Seconds between samples.</summary>
        public const double Step = 0.02;

        /// <summary>Samples in an observation.</summary>
        public const int Samples = 50;

        /// <summary>Floats in an observation.</summary>
        public const int WindowSize = 2 * Samples;

        /// <summary>Seconds. A longer gap is a pause, and what the hands did in it is unknown.</summary>
        public const double LongestFrame = 0.25;

        const double Scale = 15; // radians a second that read as 1
        const double Farthest = 1e9, Rounding = 1e-5;

        sealed class Hand
        {
            public readonly JumpFilter Jumps = new JumpFilter();
            public readonly JitterFilter Jitter = new JitterFilter();
            public Vec Before = Vec.Unknown, Now, Sampled, Velocity, LastVelocity; // of its direction
            public double Speed;
        }

        readonly HandFeature feature;
        readonly Hand[] hands = { new Hand(), new Hand() };
        readonly JumpFilter headJumps = new JumpFilter();
        Quat lastRotation = Quat.Unknown;
        double lastTime = double.NaN, lastSeconds = double.NaN, origin;
        long steps; // since the origin, so that rounding does not add up
        bool headHasLeftZero;

        /// <summary>Starts with a window of zeros.</summary>
        public HandSpeeds(HandFeature feature) => this.feature = feature;

        /// <summary>Raised for each 50 Hz step, with whether a hand was seen. If not, the window is unchanged.</summary>
        public event Action<bool> Stepped;

        /// <summary>The observation: left, right, left, right and so on, oldest first.</summary>
        public float[] Window { get; } = new float[WindowSize];

        /// <summary>The sensor's name, which carries the feature into checkpoints and model files.</summary>
        public static string SensorName(HandFeature feature) =>
            feature == HandFeature.Head ? "HandSpeeds_head" : "HandSpeeds_tracking";

        /// <summary>Takes a frame, and raises <see cref="Stepped"/> for each step that it passes.</summary>
        public void Push(in PoseFrame frame)
        {
            var rotation = frame.Rotation.Length < Farthest ? frame.Rotation : Quat.Unknown;
            // Trackers report a lost pose as zeros. A head that has never been elsewhere is the caller's origin.
            headHasLeftZero |= Tracked(frame.Head).IsKnown;
            var head = headHasLeftZero || frame.Head.Length != 0 ? Tracked(frame.Head) : frame.Head;
            var seconds = frame.Time - lastTime;
            if (seconds == 0) return;
            hands[0].Now = Direction(Tracked(frame.Left) - head, rotation);
            hands[1].Now = Direction(Tracked(frame.Right) - head, rotation);

            if (seconds > 0 && seconds <= LongestFrame)
            {
                ForgetJumps(rotation, seconds);
                Sample(frame.Time, seconds);
            }
            else // the first frame, a pause, or a clock that was reset
            {
                (origin, steps, lastSeconds) = (frame.Time, 0, double.NaN);
                foreach (var hand in hands) hand.Sampled = hand.Now;
            }
            foreach (var hand in hands) hand.Before = hand.Now;
            (lastTime, lastRotation) = (frame.Time, rotation);
        }

        static Vec Tracked(Vec position) => position.Length > 0 && position.Length < Farthest ? position : Vec.Unknown;

        Vec Direction(Vec offset, Quat rotation) => (feature == HandFeature.Head ? rotation.ToLocal(offset) : offset).Unit;

        // Hands that hang hardly show a snap turn, but the head does.
        void ForgetJumps(Quat rotation, double seconds)
        {
            var snapped = headJumps.IsJump(lastRotation.TurnTo(rotation), seconds);
            foreach (var hand in hands)
            {
                if (hand.Jumps.IsJump((hand.Now - hand.Before).Length, seconds) || snapped)
                    hand.Before = hand.Sampled = Vec.Unknown;
            }
        }

        // Follows a parabola through the last three frames. A line would smooth more at lower frame rates.
        void Sample(double time, double seconds)
        {
            foreach (var hand in hands) hand.Velocity = (hand.Now - hand.Before) / Math.Max(seconds, Rounding);
            for (double due; (due = origin + (steps + 1) * Step) <= time + Rounding; steps++)
            {
                foreach (var hand in hands)
                {
                    var direction = hand.Now + (due - time) * hand.Velocity;
                    var bend = (due - time) * (due - lastTime) / (seconds + lastSeconds) * (hand.Velocity - hand.LastVelocity);
                    // Over a much shorter frame, the last velocity is mostly jitter.
                    direction = (lastSeconds > seconds / 2 && bend.IsKnown ? direction + bend : direction).Unit;
                    hand.Speed = hand.Jitter.Movement(direction - hand.Sampled) / (Step * Scale);
                    hand.Sampled = due >= time - Rounding ? hand.Now : direction;
                }
                var isSeen = Add(hands[0].Speed, hands[1].Speed);
                Stepped?.Invoke(isSeen);
            }
            foreach (var hand in hands) hand.LastVelocity = hand.Velocity;
            lastSeconds = seconds;
        }

        bool Add(double left, double right)
        {
            if (double.IsNaN(left) && double.IsNaN(right)) return false;
            left = double.IsNaN(left) ? right : left; // the hand that is seen stands for both
            right = double.IsNaN(right) ? left : right;
            Array.Copy(Window, 2, Window, 0, WindowSize - 2);
            (Window[WindowSize - 2], Window[WindowSize - 1]) = ((float)left, (float)right);
            return true;
        }
    }
}
