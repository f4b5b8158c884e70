#if ENABLE_INPUT_SYSTEM && SPARRING_INPUT_SYSTEM
using UnityEngine.InputSystem;
#else
using Key = UnityEngine.KeyCode;
#endif

namespace Sparring
{
    /// <summary>The keyboard, through whichever of Unity's input systems is active.</summary>
    static class Keys
    {
        public static float Right => Axis(Key.D, Key.A);

        public static float Up => Axis(Key.E, Key.Q);

        public static float Forward => Axis(Key.W, Key.S);

        public static float NoseDown => Axis(Key.DownArrow, Key.UpArrow);

        public static float TurnRight => Axis(Key.RightArrow, Key.LeftArrow);

        public static bool FlipWasPressed => WasPressed(Key.Space);

        static float Axis(Key positive, Key negative) => (IsHeld(positive) ? 1 : 0) - (IsHeld(negative) ? 1 : 0);

#if ENABLE_INPUT_SYSTEM && SPARRING_INPUT_SYSTEM
        static bool IsHeld(Key key) => Keyboard.current != null && Keyboard.current[key].isPressed;

        static bool WasPressed(Key key) => Keyboard.current != null && Keyboard.current[key].wasPressedThisFrame;
#elif ENABLE_LEGACY_INPUT_MANAGER
        static bool IsHeld(Key key) => UnityEngine.Input.GetKey(key);

        static bool WasPressed(Key key) => UnityEngine.Input.GetKeyDown(key);
#else
        // The new system is chosen, but its package is not installed. The old one would throw on every call.
        static bool IsHeld(Key key) => false;

        static bool WasPressed(Key key) => false;
#endif
    }
}
