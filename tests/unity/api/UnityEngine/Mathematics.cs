// These folders declare only the members of Unity and its packages that our scripts use, with just enough
// behaviour to play a scene. Whatever is not public, or lies in the namespace Simulated, is not Unity's.
using System;
using N = System.Numerics;

namespace UnityEngine
{
    public struct Vector3
    {
        public float x, y, z;
        public Vector3(float x, float y, float z) => (this.x, this.y, this.z) = (x, y, z);
        public static Vector3 zero => default;
        public static Vector3 one => new Vector3(1, 1, 1);
        public static Vector3 up => new Vector3(0, 1, 0);
        public float magnitude => MathF.Sqrt(Dot(this, this));
        public Vector3 normalized => magnitude > 1e-5f ? 1 / magnitude * this : zero;
        public static float Dot(Vector3 lhs, Vector3 rhs) => lhs.x * rhs.x + lhs.y * rhs.y + lhs.z * rhs.z;
        public static Vector3 Scale(Vector3 a, Vector3 b) => new Vector3(a.x * b.x, a.y * b.y, a.z * b.z);
        public static Vector3 operator +(Vector3 a, Vector3 b) => new Vector3(a.x + b.x, a.y + b.y, a.z + b.z);
        public static Vector3 operator -(Vector3 a, Vector3 b) => new Vector3(a.x - b.x, a.y - b.y, a.z - b.z);
        public static Vector3 operator *(float d, Vector3 a) => new Vector3(d * a.x, d * a.y, d * a.z);
        internal N.Vector3 Plain => new N.Vector3(x, y, z);
        internal static Vector3 From(N.Vector3 v) => new Vector3(v.X, v.Y, v.Z);
    }

    public struct Quaternion
    {
        const float Radians = MathF.PI / 180;
        public float x, y, z, w;
        public Quaternion(float x, float y, float z, float w) => (this.x, this.y, this.z, this.w) = (x, y, z, w);
        public static Quaternion identity => new Quaternion(0, 0, 0, 1);
        public static Quaternion Euler(float x, float y, float z) =>
            From(N.Quaternion.CreateFromYawPitchRoll(y * Radians, x * Radians, z * Radians));
        public static Quaternion Inverse(Quaternion rotation) => From(N.Quaternion.Conjugate(rotation.Plain));
        public static Quaternion FromToRotation(Vector3 fromDirection, Vector3 toDirection)
        {
            N.Vector3 from = fromDirection.normalized.Plain, to = toDirection.normalized.Plain;
            return From(N.Quaternion.Normalize(new N.Quaternion(N.Vector3.Cross(from, to), 1 + N.Vector3.Dot(from, to))));
        }
        public static Quaternion operator *(Quaternion lhs, Quaternion rhs) => From(lhs.Plain * rhs.Plain);
        public static Vector3 operator *(Quaternion rotation, Vector3 point) =>
            Vector3.From(N.Vector3.Transform(point.Plain, rotation.Plain));
        N.Quaternion Plain => new N.Quaternion(x, y, z, w);
        static Quaternion From(N.Quaternion q) => new Quaternion(q.X, q.Y, q.Z, q.W);
    }

    public struct Mathf
    {
        public const float PI = MathF.PI;
        public static float Sin(float f) => MathF.Sin(f);
        public static float Exp(float power) => MathF.Exp(power);
        public static float Clamp01(float value) => Math.Clamp(value, 0, 1);
        public static int RoundToInt(float f) => (int)Math.Round(f);
    }

    public static class Random
    {
        static readonly System.Random source = new System.Random(1);
        public static float Range(float minInclusive, float maxInclusive) =>
            minInclusive + (maxInclusive - minInclusive) * (float)source.NextDouble();
        public static int Range(int minInclusive, int maxExclusive) => source.Next(minInclusive, maxExclusive);
    }
}
