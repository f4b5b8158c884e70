using System;
using Simulated;
using UnityEngine;

namespace UnityEditor
{
    public enum MessageType { None, Info, Warning, Error }

    public class EditorWindow : ScriptableObject
    {
        public static T GetWindow<T>(string title) where T : EditorWindow => Activator.CreateInstance<T>();
        public void Repaint() { }
    }

    public sealed class EditorStyles
    {
        public static GUIStyle boldLabel => null;
        public static GUIStyle wordWrappedLabel => null;
    }

    public class EditorUtility
    {
        public static string OpenFilePanel(string title, string directory, string extension) => Screen.Field(title, "");
        public static void OpenWithDefaultApp(string fileName) => Screen.Drawn.Add($"Opened {fileName}");
    }

    public sealed class Handles
    {
        public static Color color { get; set; }
        public static void DrawAAPolyLine(float width, params Vector3[] points) => Screen.Drawn.Add($"A curve of {points.Length} points");
    }

    public sealed class EditorGUI
    {
        static int fieldsToFill;

        public struct DisabledScope : IDisposable
        {
            readonly int count;
            public DisabledScope(bool disabled) => Screen.Disabled += count = disabled ? 1 : 0;
            public void Dispose() => Screen.Disabled -= count;
        }

        public static void BeginChangeCheck() => fieldsToFill = Screen.Typed.Count;
        public static bool EndChangeCheck() => fieldsToFill != Screen.Typed.Count;
        public static void DrawRect(Rect rect, Color color) { }
        public static void ProgressBar(Rect position, float value, string text) => Screen.Drawn.Add($"Progress: {text}");
    }

    public sealed class EditorGUILayout
    {
        public static Vector2 BeginScrollView(Vector2 scrollPosition, params GUILayoutOption[] options) => scrollPosition;
        public static void EndScrollView() { }
        public static Rect BeginHorizontal(params GUILayoutOption[] options) => default;
        public static void EndHorizontal() { }
        public static bool Foldout(bool foldout, string content, bool toggleOnLabelClick) => true;
        public static void HelpBox(string message, MessageType type) => Screen.Drawn.Add($"{type}: {message}");
        public static void LabelField(string label, GUIStyle style, params GUILayoutOption[] options) => Screen.Drawn.Add(label);
        public static string TextField(string label, string text, params GUILayoutOption[] options) => Screen.Field(label, text);
        public static int IntField(string label, int value, params GUILayoutOption[] options) => int.Parse(Screen.Field(label, $"{value}"));
    }
}
