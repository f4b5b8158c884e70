using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using Simulated;

namespace UnityEngine
{
    public class Object
    {
        string ownName = "";
        public string name
        {
            get => this is Component part ? part.gameObject.name : ownName;
            set => ownName = value;
        }

        // Copies an object that has a renderer, and nothing more.
        public static T Instantiate<T>(T original, Transform parent) where T : Object
        {
            var (source, copy) = (((Component)(Object)original).gameObject, new GameObject());
            copy.name = source.name + "(Clone)";
            copy.SetActive(source.IsActiveItself);
            copy.transform.SetParent(parent, false);
            return (T)(Object)copy.Add(original.GetType());
        }

        public static void DestroyImmediate(Object obj)
        {
            if (obj is Component part) part.gameObject.Parts.Remove(part);
            else World.Objects.Remove((GameObject)obj);
        }
    }

    public class ScriptableObject : Object { }

    public sealed class GameObject : Object
    {
        internal readonly List<Component> Parts = new List<Component>();
        internal bool IsActiveItself = true;
        string ownTag = "Untagged";

        public GameObject()
        {
            transform = (Transform)Add(typeof(Transform));
            World.Objects.Add(this);
        }

        public Transform transform { get; }
        public int layer { get; set; }
        public bool activeInHierarchy => IsActiveItself && (transform.parent?.gameObject.activeInHierarchy ?? true);
        public string tag
        {
            get => ownTag;
            set => ownTag = World.Defined(value);
        }

        public void SetActive(bool value) => IsActiveItself = value;
        public T AddComponent<T>() where T : Component => (T)Add(typeof(T));
        public T GetComponent<T>() => Parts.OfType<T>().FirstOrDefault();
        public T[] GetComponentsInChildren<T>(bool includeInactive) => transform.GetComponentsInChildren<T>(includeInactive);
        public bool TryGetComponent<T>(out T component) => (component = GetComponent<T>()) != null;

        internal Component Add(Type type)
        {
            foreach (var required in type.GetCustomAttributes<RequireComponent>(true))
            {
                if (!Parts.Any(required.Type.IsInstanceOfType)) Add(required.Type);
            }
            var part = (Component)Activator.CreateInstance(type, true);
            part.Owner = this;
            Parts.Add(part);
            if (!World.IsPlaying) World.Send(part, "Reset");
            World.Added(part);
            return part;
        }

        public static GameObject CreatePrimitive(PrimitiveType type)
        {
            var shape = new GameObject();
            shape.AddComponent<MeshFilter>().sharedMesh = new Mesh { name = type.ToString() };
            shape.AddComponent<MeshRenderer>().sharedMaterial = new Material(null);
            shape.Add(type == PrimitiveType.Cube ? typeof(BoxCollider) : type == PrimitiveType.Sphere ? typeof(SphereCollider) : typeof(CapsuleCollider));
            return shape;
        }
    }

    public class Component : Object
    {
        internal GameObject Owner;
        public GameObject gameObject => Owner;
        public Transform transform => Owner.transform;
        public bool CompareTag(string tag) => Owner.tag == World.Defined(tag);
        public T GetComponent<T>() => Owner.GetComponent<T>();
        public bool TryGetComponent<T>(out T component) => Owner.TryGetComponent(out component);
        public T GetComponentInParent<T>() => GetComponent<T>() ?? (transform.parent == null ? default : transform.parent.GetComponentInParent<T>());
        public T[] GetComponentsInChildren<T>(bool includeInactive) =>
            !includeInactive && !Owner.IsActiveItself ? new T[0]
            : Owner.Parts.OfType<T>().Concat(transform.Children.SelectMany(child => child.GetComponentsInChildren<T>(includeInactive))).ToArray();
    }

    public class Behaviour : Component
    {
        public bool enabled { get; set; } = true;
        public bool isActiveAndEnabled => enabled && gameObject.activeInHierarchy;
    }

    public class MonoBehaviour : Behaviour { }

    public class Transform : Component
    {
        internal readonly List<Transform> Children = new List<Transform>();
        protected Transform() { }
        public Transform parent { get; private set; }
        public Vector3 localPosition { get; set; }
        public Quaternion localRotation { get; set; } = Quaternion.identity;
        public Vector3 localScale { get; set; } = Vector3.one;
        public Vector3 up => rotation * Vector3.up;
        public Vector3 position
        {
            get => parent?.TransformPoint(localPosition) ?? localPosition;
            set => localPosition = parent?.InverseTransformPoint(value) ?? value;
        }
        public Quaternion rotation
        {
            get => parent == null ? localRotation : parent.rotation * localRotation;
            set => localRotation = parent == null ? value : Quaternion.Inverse(parent.rotation) * value;
        }

        public void SetParent(Transform parent, bool worldPositionStays)
        {
            if (worldPositionStays || this.parent != null) throw new NotSupportedException();
            this.parent = parent;
            parent?.Children.Add(this);
        }

        public bool IsChildOf(Transform parent) => this == parent || (this.parent?.IsChildOf(parent) ?? false);
        public Vector3 TransformDirection(Vector3 direction) => rotation * direction;
        public Vector3 InverseTransformDirection(Vector3 direction) => Quaternion.Inverse(rotation) * direction;

        public Vector3 TransformPoint(Vector3 position)
        {
            var inParent = localPosition + localRotation * Vector3.Scale(localScale, position);
            return parent?.TransformPoint(inParent) ?? inParent;
        }

        public Vector3 InverseTransformPoint(Vector3 position)
        {
            var scaled = Quaternion.Inverse(localRotation) * ((parent?.InverseTransformPoint(position) ?? position) - localPosition);
            return Vector3.From(scaled.Plain / localScale.Plain);
        }
    }
}
