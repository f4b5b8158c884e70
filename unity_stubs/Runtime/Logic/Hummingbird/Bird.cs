using System;
using System.Collections.Generic;

namespace Sparring.Logic
{
    /// <summary>
    /// The hummingbird, in its island's frame. Each physics step is <see cref="Steer"/>, then the engine's move,
    /// which solid things may stop, then <see cref="Settle"/>.
    /// </summary>
    public sealed class Bird
    {
        /// <summary>The floats of <see cref="Observe"/>.</summary>
        public const int Observations = 10;

        /// <summary>From the bird's position to the tip of its beak, in metres.</summary>
        public const double BeakLength = 0.04;

        /// <summary>How far a bird must begin from any collider.</summary>
        public const double SpawnClearance = 0.05;

        const double Force = 2, Drag = 2, TurnPerStep = 2, RateChange = 0.04, MaxPitch = 80;
        const double AreaDiameter = 20, BoundaryReward = -0.5, FlowerReach = 0.1, Degrees = 180 / Math.PI;
        const int SpawnTries = 100;

        readonly IReadOnlyList<Blossom> blossoms;
        double pitchRate, yawRate; // the course's game never clears them
        bool wasAtBoundary;
        Vec lastTip;

        /// <summary>There must be a flower.</summary>
        public Bird(IReadOnlyList<Blossom> blossoms) => this.blossoms = blossoms;

        /// <summary>Metres, and metres a second.</summary>
        public Vec Position, Velocity;

        /// <summary>Degrees; positive is nose down.</summary>
        public double Pitch { get; private set; }

        /// <summary>Degrees; positive is to the right.</summary>
        public double Yaw { get; private set; }

        /// <summary>The flower that the bird is told of. It changes only when a flower runs dry.</summary>
        public Blossom Target { get; private set; }

        /// <summary>Raised with the index of a flower that has run dry.</summary>
        public event Action<int> Drained;

        /// <summary>Pitch and yaw together.</summary>
        public Quat Rotation => Quat.FromPitchAndYaw(Pitch, Yaw);

        /// <summary>The way that the beak points.</summary>
        public Vec Forward
        {
            get
            {
                double pitch = Pitch / Degrees, yaw = Yaw / Degrees;
                return new Vec(Math.Sin(yaw) * Math.Cos(pitch), -Math.Sin(pitch), Math.Cos(yaw) * Math.Cos(pitch));
            }
        }

        Vec Tip => Position + BeakLength * Forward;

        /// <summary>Begins an episode in front of a flower, or with even odds anywhere.</summary>
        public void Spawn(Random random, Func<Vec, bool> isCrowded)
        {
            var atFlower = random.Chance(0.5);
            for (var tries = 0; tries == 0 || (tries < SpawnTries && isCrowded(Position)); tries++)
            {
                if (atFlower)
                {
                    var blossom = blossoms[random.Next(blossoms.Count)];
                    var axis = blossom.Axis;
                    var pitch = Math.Asin(Numbers.Clamp(axis.Y, -1, 1)) * Degrees;
                    Place(blossom.Centre + random.Between(0.1, 0.2) * axis, pitch, Math.Atan2(-axis.X, -axis.Z) * Degrees);
                }
                else
                {
                    double radius = random.Between(2, 7), bearing = random.Between(-Math.PI, Math.PI);
                    var position = new Vec(radius * Math.Sin(bearing), random.Between(1.2, 2.5), radius * Math.Cos(bearing));
                    Place(position, random.Between(-60, 60), random.Between(-180, 180));
                }
            }
        }

        /// <summary>Begins an episode at rest in this pose.</summary>
        public void Place(Vec position, double pitch, double yaw)
        {
            (Position, Velocity, Pitch, Yaw, wasAtBoundary) = (position, default, pitch, yaw, false);
            lastTip = Tip;
            ChooseTarget();
        }

        void ChooseTarget()
        {
            var (tip, nearest) = (Tip, double.PositiveInfinity);
            Target = blossoms[0];
            foreach (var blossom in blossoms)
            {
                var distance = (blossom.Centre - tip).Length;
                if (blossom.SipsLeft > 0 && distance < nearest) (Target, nearest) = (blossom, distance);
            }
        }

        /// <summary>Turns, and sets the velocity for one physics step. The force is along the island's axes.</summary>
        public void Steer(Vec force, double pitchAction, double yawAction)
        {
            pitchRate += Numbers.Clamp(pitchAction - pitchRate, -RateChange, RateChange);
            yawRate += Numbers.Clamp(yawAction - yawRate, -RateChange, RateChange);
            Pitch = Numbers.Clamp(Pitch + TurnPerStep * pitchRate, -MaxPitch, MaxPitch);
            Yaw += TurnPerStep * yawRate - 360 * Math.Floor(Yaw / 360);
            Velocity = (1 - Drag * Contract.PhysicsStep) * (Velocity + Force * Contract.PhysicsStep * force);
        }

        /// <summary>Stops the beak in a cup, drinks, and returns the step's reward.</summary>
        public double Settle(bool isAtBoundary)
        {
            var reward = isAtBoundary && !wasAtBoundary ? BoundaryReward : 0;
            wasAtBoundary = isAtBoundary;
            var tip = Tip;
            for (var index = 0; index < blossoms.Count; index++)
            {
                var blossom = blossoms[index];
                if (blossom.SipsLeft == 0 || (blossom.Centre - tip).Length > FlowerReach) continue;
                if (blossom.Catch(lastTip, tip) is Vec shift && shift.Length > 0)
                {
                    var normal = shift / shift.Length;
                    Position += shift;
                    Velocity -= Math.Min(Velocity.Dot(normal), 0) * normal;
                    tip = Tip;
                }
                if (blossom.CanSip(tip)) reward += Sip(index);
            }
            lastTip = tip;
            return reward;
        }

        double Sip(int index)
        {
            // The course scores the aim against the target, even when the bird drinks from another flower.
            var aim = Numbers.Clamp(-Target.Axis.Dot(Forward), 0, 1);
            if (--blossoms[index].SipsLeft == 0)
            {
                ChooseTarget();
                Drained?.Invoke(index);
            }
            return 0.01 + 0.02 * aim;
        }

        /// <summary>Writes the rotation, and then the bird's bearing on its target.</summary>
        public void Observe(float[] into)
        {
            var (rotation, toFlower, slot) = (Rotation, Target.Centre - Tip, 0);
            var way = toFlower / Math.Max(toFlower.Length, 1e-12);
            void Add(double value) => into[slot++] = (float)value;
            Add(rotation.Axis.X); Add(rotation.Axis.Y); Add(rotation.Axis.Z); Add(rotation.W);
            Add(way.X); Add(way.Y); Add(way.Z);
            Add(-Target.Axis.Dot(way));
            Add(-Target.Axis.Dot(Forward));
            Add(toFlower.Length / AreaDiameter);
        }
    }
}
