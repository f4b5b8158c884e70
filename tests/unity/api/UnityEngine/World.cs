using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using UnityEngine;

[assembly: InternalsVisibleTo("UnityEditor"), InternalsVisibleTo("Harness")]

namespace Simulated
{
    /// The open scene, and Unity's loop: the fixed steps that are due, then Update, then LateUpdate.
    public static class World
    {
        public static readonly List<GameObject> Objects = new List<GameObject>();
        public static readonly HashSet<string> Tags = new HashSet<string> { "Untagged" };
        public static readonly List<string> Log = new List<string>();
        public static string[] Held = { }, HeldBefore = { };
        public static string Package;
        public static bool IsPlaying;
        public static double Time;
        public static event Action FixedUpdate;

        static readonly List<MonoBehaviour> scripts = new List<MonoBehaviour>();
        static readonly Dictionary<(Type, string), MethodInfo> methods = new Dictionary<(Type, string), MethodInfo>();
        static double fixedTime;

        public static T[] Find<T>() => Objects.SelectMany(each => each.Parts).OfType<T>().ToArray();

        public static string Defined(string tag) => Tags.Contains(tag) ? tag : throw new ArgumentException($"Tag: {tag} is not defined.");

        public static void Play()
        {
            IsPlaying = true;
            Shapes.Sync();
            foreach (var script in Find<MonoBehaviour>()) Added(script);
            SendToAll("Start");
        }

        internal static void Added(Component part)
        {
            if (!IsPlaying || !(part is MonoBehaviour script)) return;
            scripts.Add(script);
            Send(script, "Awake");
            Send(script, "OnEnable");
        }

        public static void Frame(double time)
        {
            Time = time;
            for (; fixedTime + UnityEngine.Time.fixedDeltaTime <= time + 1e-6; fixedTime += UnityEngine.Time.fixedDeltaTime)
            {
                FixedUpdate?.Invoke();
                Shapes.MoveBodies();
            }
            SendToAll("Update");
            SendToAll("LateUpdate");
            HeldBefore = Held;
        }

        public static void SendToAll(string message)
        {
            foreach (var script in scripts.ToArray()) Send(script, message);
        }

        /// As in Unity, only the most derived method of that name is called, even if it is private.
        public static void Send(Component part, string message, params object[] arguments)
        {
            const BindingFlags own = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;
            if (!methods.TryGetValue((part.GetType(), message), out var method))
            {
                for (var type = part.GetType(); method == null && type != null; type = type.BaseType) method = type.GetMethod(message, own);
                methods[(part.GetType(), message)] = method;
            }
            method?.Invoke(part, arguments);
        }
    }
}
