using System.Collections.Generic;
using System.Linq;
using UnityEngine;

namespace Simulated
{
    /// A collider that has no body, where it stood at the last sync.
    public sealed class Shape
    {
        public readonly Collider Collider;
        internal readonly Vector3 Position;
        internal readonly float Reach;
        readonly Quaternion rotation;

        internal Shape(Collider collider)
        {
            (Collider, Position, rotation) = (collider, collider.transform.position, collider.transform.rotation);
            Reach = collider.Reach(collider.transform.localScale.Plain);
        }

        public Vector3 Nearest(Vector3 point)
        {
            var local = Quaternion.Inverse(rotation) * (point - Position);
            return Position + rotation * Vector3.From(Collider.Nearest(local.Plain, Collider.transform.localScale.Plain));
        }
    }

    /// Not PhysX: spheres are pushed out of convex shapes, with no friction and no bounce.
    public static class Shapes
    {
        const int IgnoreRaycast = 2;
        static Shape[] fixtures = { };
        static Rigidbody[] bodies = { };

        internal static void Sync()
        {
            bodies = World.Find<Rigidbody>();
            fixtures = World.Find<Collider>().Where(each => each.GetComponent<Rigidbody>() == null).Select(each => new Shape(each)).ToArray();
        }

        internal static IEnumerable<Shape> Near(Vector3 point, float radius) => fixtures.Where(
            shape => (shape.Position - point).magnitude < shape.Reach + radius && shape.Collider.gameObject.activeInHierarchy);

        internal static void MoveBodies()
        {
            foreach (var body in bodies)
            {
                if (body.useGravity) body.Velocity -= 9.81f * Time.fixedDeltaTime * Vector3.up;
                body.transform.position += Time.fixedDeltaTime * body.Velocity;
                foreach (var sphere in body.gameObject.Parts.OfType<SphereCollider>())
                {
                    foreach (var shape in Near(body.transform.TransformPoint(sphere.center), sphere.radius))
                        if (!shape.Collider.isTrigger) PushOut(body, sphere, shape);
                }
            }
        }

        static void PushOut(Rigidbody body, SphereCollider sphere, Shape shape)
        {
            var centre = body.transform.TransformPoint(sphere.center);
            var away = centre - shape.Nearest(centre);
            if (away.magnitude >= sphere.radius) return;
            body.transform.position += (sphere.radius - away.magnitude) * away.normalized;
            body.Velocity -= System.Math.Min(Vector3.Dot(body.Velocity, away.normalized), 0) * away.normalized;
            foreach (var part in body.gameObject.Parts) World.Send(part, "OnCollisionStay", new Collision { collider = shape.Collider });
        }

        /// Triggers stop rays too, and a collider that a ray starts in does not.
        public static (Collider hit, float distance) Raycast(Vector3 origin, Vector3 direction, float length)
        {
            var inSight = bodies.Where(body => body.gameObject.layer != IgnoreRaycast).SelectMany(body => body.gameObject.Parts.OfType<Collider>());
            Collider hit = null;
            foreach (var shape in fixtures.Concat(inSight.Select(each => new Shape(each))))
            {
                var offset = shape.Position - origin;
                if ((offset - Vector3.Dot(offset, direction) * direction).magnitude > shape.Reach) continue;
                // A convex shape lies wholly beyond the plane at its nearest point, so the ray can skip to that.
                for (float distance = 0, tries = 0; distance < length && tries < 50; tries++)
                {
                    var point = origin + distance * direction;
                    var gap = shape.Nearest(point) - point;
                    if (gap.magnitude < 2e-5f)
                    {
                        if (distance > 0 && shape.Collider.gameObject.activeInHierarchy) (hit, length) = (shape.Collider, distance);
                        break;
                    }
                    if (Vector3.Dot(gap, direction) <= 0) break;
                    distance += Vector3.Dot(gap, gap) / Vector3.Dot(gap, direction);
                }
            }
            return (hit, length);
        }
    }
}
