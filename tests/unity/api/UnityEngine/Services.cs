using System;
using System.IO;
using System.Linq;
using Simulated;

namespace UnityEngine
{
    public enum PrimitiveType { Sphere, Capsule, Cylinder, Cube }
    public enum CameraClearFlags { Skybox = 1, SolidColor = 2 }
    public enum KeyCode { Space = 32, A = 97, D = 100, E = 101, Q = 113, S = 115, W = 119, UpArrow = 273, DownArrow, RightArrow, LeftArrow }

    [AttributeUsage(AttributeTargets.Class, AllowMultiple = true)]
    public sealed class RequireComponent : Attribute
    {
        internal readonly Type Type;
        public RequireComponent(Type requiredComponent) => Type = requiredComponent;
    }

    public class TooltipAttribute : Attribute { public TooltipAttribute(string tooltip) { } }
    public sealed class RangeAttribute : Attribute { public RangeAttribute(float min, float max) { } }

    public struct Color
    {
        public float r, g, b;
        public Color(float r, float g, float b) => (this.r, this.g, this.b) = (r, g, b);
        public Color(float r, float g, float b, float a) : this(r, g, b) { }
    }

    public sealed class Mesh : Object { }
    public sealed class MeshFilter : Component { public Mesh sharedMesh { get; set; } }
    public class Renderer : Component { public Material sharedMaterial { get; set; } }
    public class MeshRenderer : Renderer { }

    public class Material : Object
    {
        public Material(Material source) { }
        public Color color { get; set; }
    }

    public sealed class Light : Behaviour
    {
        public float spotAngle { get; set; }
        public float intensity { get; set; }
    }

    public sealed class Camera : Behaviour
    {
        public static Camera main => World.Find<Camera>()[0];
        public float nearClipPlane { get; set; }
        public bool orthographic { get; set; }
        public float orthographicSize { get; set; }
        public CameraClearFlags clearFlags { get; set; }
        public Color backgroundColor { get; set; }
    }

    public sealed class AudioClip : Object
    {
        public static AudioClip Create(string name, int lengthSamples, int channels, int frequency, bool stream) => new AudioClip { name = name };
        public bool SetData(float[] data, int offsetSamples) => true;
    }

    public sealed class AudioSource : Behaviour
    {
        public AudioClip clip { get; set; }
        public bool loop { get; set; }
        public float pitch { get; set; }
        public void Play() { }
    }

    public sealed class AnimationClip : Object
    {
        internal Action<float> Pose { get; set; }
        public float length { get; internal set; }
        public void SampleAnimation(GameObject go, float time) => Pose(time);
    }

    public class TextAsset : Object { public string text { get; internal set; } }

    public sealed class Resources
    {
        public static T Load<T>(string path) where T : Object
        {
            if (!File.Exists(Path.Combine(World.Package, "Runtime", "Resources", path + ".onnx"))) return null;
            var asset = Activator.CreateInstance<T>();
            asset.name = path;
            return asset;
        }
    }

    public class Application
    {
        public static bool isPlaying => World.IsPlaying;
        public static string dataPath => Path.Combine(Directory.GetCurrentDirectory(), "Assets");
        public static string persistentDataPath => Directory.GetCurrentDirectory();
    }

    public class Time
    {
        public static float fixedDeltaTime { get; set; } = 0.02f;
        public static double unscaledTimeAsDouble => World.Time;
    }

    public class Debug
    {
        public static void Log(object message, Object context) => World.Log.Add($"Log: {message}");
        public static void LogWarning(object message) => World.Log.Add($"Warning: {message}");
        public static void LogWarning(object message, Object context) => LogWarning(message);
        public static void LogError(object message, Object context) => World.Log.Add($"Error: {message}");
    }

    public class Input
    {
#if ENABLE_LEGACY_INPUT_MANAGER
        public static bool GetKey(KeyCode key) => World.Held.Contains(key.ToString());
#else
        public static bool GetKey(KeyCode key) => throw new InvalidOperationException("The old input system is off.");
#endif
        public static bool GetKeyDown(KeyCode key) => GetKey(key) && !World.HeldBefore.Contains(key.ToString());
    }
}

namespace UnityEngine.SceneManagement
{
    public struct Scene
    {
        public bool isLoaded => true;
        public GameObject[] GetRootGameObjects() => World.Objects.FindAll(each => each.transform.parent == null).ToArray();
    }

    public class SceneManager
    {
        public static int sceneCount => 1;
        public static Scene GetSceneAt(int index) => default;
    }
}
