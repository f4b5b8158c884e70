using System;
using System.Collections.Generic;
using System.Reflection;
using Simulated;
using UnityEngine;
using Object = UnityEngine.Object;

namespace UnityEditor
{
    public class InitializeOnLoadMethodAttribute : Attribute { }
    public class DefaultAsset : Object { }
    public sealed class PlayerSettings { public static bool runInBackground { get; set; } }

    public sealed class EditorApplication
    {
        public delegate void CallbackFunction();
        public static CallbackFunction update, delayCall;
        public static bool isPlaying { get; set; }
        public static bool isPlayingOrWillChangePlaymode => isPlaying;
        public static double timeSinceStartup { get; set; }
    }

    public class Undo
    {
        internal static readonly List<(int Group, Action Revert)> Done = new List<(int, Action)>();
        static int group;

        public static void IncrementCurrentGroup() => group++;
        public static int GetCurrentGroup() => group;
        public static void SetCurrentGroupName(string name) { }
        public static void CollapseUndoOperations(int groupIndex) { }

        public static T AddComponent<T>(GameObject gameObject) where T : Component
        {
            var added = gameObject.AddComponent<T>();
            Done.Add((group, () => Object.DestroyImmediate(added)));
            return added;
        }

        public static void PerformUndo()
        {
            var last = Done[Done.Count - 1].Group;
            Done.FindAll(each => each.Group == last).ForEach(each => each.Revert());
            Done.RemoveAll(each => each.Group == last);
        }
    }

    public class SerializedObject : IDisposable
    {
        readonly Object target;
        SerializedProperty property;

        public SerializedObject(Object obj) => target = obj;
        public SerializedProperty FindProperty(string propertyPath) => property = new SerializedProperty { Path = propertyPath };
        public void Dispose() { }

        // The stand-ins have a property `Model` where Unity has a field `m_Model`.
        public bool ApplyModifiedProperties()
        {
            var member = target.GetType().GetProperty(property.Path.Substring(2), BindingFlags.IgnoreCase | BindingFlags.Public | BindingFlags.Instance);
            var field = target.GetType().GetField(property.Path);
            Action<object, object> set = field != null ? field.SetValue : (Action<object, object>)member.SetValue;
            var old = field != null ? field.GetValue(target) : member.GetValue(target);
            var isAsset = property.Value is Object;
            set(target, isAsset ? Activator.CreateInstance(member.PropertyType) : property.Value);
            if (isAsset) ((Object)member.GetValue(target)).name = ((Object)property.Value).name;
            Undo.Done.Add((Undo.GetCurrentGroup(), () => set(target, old)));
            return true;
        }
    }

    public class SerializedProperty
    {
        internal string Path;
        internal object Value;
        public int intValue { set => Value = value; }
        public bool boolValue { set => Value = value; }
        public Object objectReferenceValue { set => Value = value; }
    }
}

namespace UnityEditor.PackageManager
{
    public enum PackageSource { Local, Git }
    public class GitInfo { public string hash => null; }

    public sealed class PackageInfo
    {
        public static PackageInfo FindForAssembly(Assembly assembly) => new PackageInfo();
        public string resolvedPath => World.Package;
        public string packageId => $"com.sparring.train@file:{World.Package}";
        public PackageSource source => PackageSource.Local;
        public GitInfo git => null;
    }
}
