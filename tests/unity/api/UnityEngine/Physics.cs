using System;
using System.Linq;
using Simulated;
using N = System.Numerics;

namespace UnityEngine
{
#if UNITY_6000_0_OR_NEWER
    public enum PhysicsMaterialCombine { Average, Multiply, Minimum, Maximum }

    public class PhysicsMaterial : Object
    {
        public PhysicsMaterialCombine frictionCombine { get; set; }
#else
    public enum PhysicMaterialCombine { Average = 0, Minimum = 2, Multiply = 1, Maximum = 3 }

    public class PhysicMaterial : Object
    {
        public PhysicMaterialCombine frictionCombine { get; set; }
#endif
        public float dynamicFriction { get; set; }
        public float staticFriction { get; set; }
    }

    public class Rigidbody : Component
    {
        internal Vector3 Velocity;
#if UNITY_6000_0_OR_NEWER
        public Vector3 linearVelocity { get => Velocity; set => Velocity = value; }
#else
        public Vector3 velocity { get => Velocity; set => Velocity = value; }
#endif
        public bool useGravity { get; set; } = true;
        public bool freezeRotation { get; set; }
    }

    public class Collision
    {
        public Collider collider { get; internal set; }
    }

    public class Collider : Component
    {
        public bool isTrigger { get; set; }
#if UNITY_6000_0_OR_NEWER
        public PhysicsMaterial sharedMaterial { get; set; }
#else
        public PhysicMaterial sharedMaterial { get; set; }
#endif

        // In the collider's own axes, already scaled.
        internal virtual N.Vector3 Nearest(N.Vector3 point, N.Vector3 scale) => throw new NotSupportedException();
        internal virtual float Reach(N.Vector3 scale) => scale.Length();

        private protected static N.Vector3 Within(N.Vector3 point, N.Vector3 centre, float radius) =>
            N.Vector3.Distance(point, centre) <= radius ? point : centre + radius * N.Vector3.Normalize(point - centre);
    }

    public class SphereCollider : Collider
    {
        public Vector3 center { get; set; }
        public float radius { get; set; } = 0.5f;
        internal override N.Vector3 Nearest(N.Vector3 point, N.Vector3 scale) => Within(point, center.Plain * scale, radius * scale.X);
    }

    public class CapsuleCollider : Collider
    {
        internal override N.Vector3 Nearest(N.Vector3 point, N.Vector3 scale)
        {
            var half = Math.Max(scale.Y - scale.X / 2, 0);
            return Within(point, new N.Vector3(0, Math.Clamp(point.Y, -half, half), 0), scale.X / 2);
        }
    }

    public class BoxCollider : Collider
    {
        public Vector3 size { get; set; } = Vector3.one;
        internal override N.Vector3 Nearest(N.Vector3 point, N.Vector3 scale) => N.Vector3.Clamp(point, -size.Plain * scale / 2, size.Plain * scale / 2);
        internal override float Reach(N.Vector3 scale) => (size.Plain * scale).Length() / 2;
    }

    public class MeshCollider : Collider
    {
        public Mesh sharedMesh { get; set; }
        public bool convex { get; set; }
        internal override N.Vector3 Nearest(N.Vector3 point, N.Vector3 scale)
        {
            if (sharedMesh.name != "Cylinder" || (isTrigger && !convex)) throw new NotSupportedException();
            var level = new N.Vector3(0, Math.Clamp(point.Y, -scale.Y, scale.Y), 0);
            return Within(new N.Vector3(point.X, level.Y, point.Z), level, scale.X / 2);
        }
    }

    public class Physics
    {
        public static void SyncTransforms() => Shapes.Sync();
        public static bool CheckSphere(Vector3 position, float radius) =>
            Shapes.Near(position, radius).Any(shape => (shape.Nearest(position) - position).magnitude < radius);
    }
}
