using System.Linq;
using Simulated;
using UnityEngine.InputSystem.Controls;

namespace UnityEngine.InputSystem
{
    public enum Key { Space = 1, A = 15, D = 18, E = 19, Q = 31, S = 33, W = 37, LeftArrow = 61, RightArrow, UpArrow, DownArrow }

    public class Keyboard
    {
#if ENABLE_INPUT_SYSTEM
        public static Keyboard current { get; } = new Keyboard();
#else
        public static Keyboard current => null;
#endif
        public KeyControl this[Key key] => new KeyControl { Name = key.ToString() };
    }
}

namespace UnityEngine.InputSystem.Controls
{
    public class ButtonControl
    {
        internal string Name;
        public bool isPressed => World.Held.Contains(Name);
        public bool wasPressedThisFrame => isPressed && !World.HeldBefore.Contains(Name);
    }

    public class KeyControl : ButtonControl { }
}
