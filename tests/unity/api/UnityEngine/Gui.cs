// What is drawn is kept as text, and a test presses a button or fills a field by its label.
using System.Collections.Generic;

namespace Simulated
{
    public static class Screen
    {
        public static readonly List<string> Drawn = new List<string>();
        public static readonly Dictionary<string, string> Typed = new Dictionary<string, string>();
        public static string Pressed;
        public static int Disabled;

        public static string Field(string label, string text)
        {
            if (Disabled == 0 && Typed.Remove(label, out var typed)) text = typed;
            Drawn.Add($"{label}: {text}");
            return text;
        }
    }
}

namespace UnityEngine
{
    using Simulated;

    public struct Vector2 { }
    public enum EventType { Repaint }
    public sealed class GUIStyle { }
    public sealed class GUILayoutOption { }

    public struct Rect
    {
        public Rect(float x, float y, float width, float height) => (this.x, this.y, this.width, this.height) = (x, y, width, height);
        public float x { get; set; }
        public float y { get; set; }
        public float width { get; set; }
        public float height { get; set; }
    }

    public sealed class Event
    {
        public static Event current { get; set; } = new Event();
        public EventType type { get; set; }
    }

    public class GUI { public static void Label(Rect position, string text) => Screen.Drawn.Add(text); }
    public class GUILayoutUtility { public static Rect GetRect(float width, float height) => new Rect(0, 0, width, height); }

    public class GUILayout
    {
        public static bool Button(string text, params GUILayoutOption[] options)
        {
            if (Screen.Disabled > 0) return false;
            Screen.Drawn.Add($"[{text}]");
            return text == Screen.Pressed;
        }
    }
}
