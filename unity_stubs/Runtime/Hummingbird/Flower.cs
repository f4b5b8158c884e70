using Sparring.Logic;
using UnityEngine;

namespace Sparring
{
    /// <summary>
    /// A flower, whose opening faces its Transform's up. Its colliders are for rays, and should be triggers:
    /// <see cref="Logic.Blossom"/> holds the beak, which is too thin and quick for the engine's contacts.
    /// </summary>
    public sealed class Flower : MonoBehaviour
    {
        /// <summary>The tag of the nectar's collider. Ray sensors must not list it.</summary>
        public const string NectarTag = "nectar";

        /// <summary>Its shape and its nectar.</summary>
        public Blossom Blossom { get; } = new Blossom();

        internal void Refill(Transform island)
        {
            gameObject.SetActive(true);
            Blossom.SipsLeft = Blossom.Sips;
            Blossom.Centre = island.InverseTransformPoint(transform.position).ToVec();
            Blossom.Axis = island.InverseTransformDirection(transform.up).ToVec();
        }

        internal void Wilt() => gameObject.SetActive(false);
    }
}
