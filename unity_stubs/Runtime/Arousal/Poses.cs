using Sparring.Logic;
using UnityEngine;

namespace Sparring
{
    /// <summary>Reads a frame from Transforms. One that is missing, inactive or at the origin is lost.</summary>
    static class Poses
    {
        /// <summary>With no tracking space, the nearest parent of all three is taken for it.</summary>
        public static PoseFrame Read(double time, Transform space, Transform head, Transform left, Transform right)
        {
            if (space == null)
            {
                space = head == null ? null : head.parent;
                while (space != null && !(Holds(space, left) && Holds(space, right))) space = space.parent;
            }
            var rotation = Quat.Unknown;
            if (IsPresent(head))
                rotation = (space == null ? head.rotation : Quaternion.Inverse(space.rotation) * head.rotation).ToQuat();
            return new PoseFrame
            {
                Time = time, Rotation = rotation,
                Head = Position(space, head), Left = Position(space, left), Right = Position(space, right),
            };
        }

        static bool Holds(Transform space, Transform part) => part == null || part.IsChildOf(space);

        static bool IsPresent(Transform part) => part != null && part.gameObject.activeInHierarchy;

        static Vec Position(Transform space, Transform part)
        {
            if (!IsPresent(part)) return Vec.Unknown;
            if (space != null && !Holds(space, part)) return space.InverseTransformPoint(part.position).ToVec();
            // World positions would blur a lost pose's zeros and, far from the origin, the speed of a still hand.
            var position = Vector3.zero;
            for (var link = part; link != space; link = link.parent)
                position = link.localPosition + link.localRotation * Vector3.Scale(link.localScale, position);
            return position.ToVec();
        }
    }
}
