using System.Collections.Generic;
using UnityEngine;

namespace Sparring
{
    /// <summary>One island: the parent of a bird, and of its plants and their flowers. Keep its scale at 1.</summary>
    public sealed class HummingbirdArea : MonoBehaviour
    {
        /// <summary>The tag of the walls and the ceiling.</summary>
        public const string BoundaryTag = "boundary";

        const float Lean = 5; // degrees

        /// <summary>Each is turned about its root when an episode begins.</summary>
        public List<Transform> plants = new List<Transform>();

        Flower[] flowers;

        /// <summary>All below it, drained or not.</summary>
        public Flower[] Flowers => flowers ??= GetComponentsInChildren<Flower>(true);

        /// <summary>Turns the plants, and refills the flowers.</summary>
        public void Regrow()
        {
            foreach (var plant in plants)
                plant.localRotation = Quaternion.Euler(Within(Lean), Within(180), Within(Lean));
            foreach (var flower in Flowers) flower.Refill(transform);
            Physics.SyncTransforms();
        }

        static float Within(float degrees) => Random.Range(-degrees, degrees);
    }
}
