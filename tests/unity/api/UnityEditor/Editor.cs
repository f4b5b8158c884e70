using System;
using System.IO;
using Simulated;
using UnityEngine;
using UnityEngine.SceneManagement;

namespace UnityEditor
{
    public sealed class MenuItem : Attribute
    {
        public string menuItem;
        public MenuItem(string itemName) => menuItem = itemName;
    }

    public sealed class Selection { public static GameObject activeGameObject { get; set; } }

    public sealed class AssetDatabase
    {
        public static bool IsAssetImportWorkerProcess() => false;
        public static void Refresh() { }
        public static UnityEngine.Object LoadMainAssetAtPath(string assetPath) => File.Exists(assetPath) ? new ScriptableObject { name = assetPath } : null;

        public static T LoadAssetAtPath<T>(string assetPath) where T : UnityEngine.Object
        {
            using var manifest = System.Text.Json.JsonDocument.Parse(File.ReadAllText(Path.Combine(World.Package, "package.json")));
            var path = assetPath.Replace($"Packages/{manifest.RootElement.GetProperty("name")}", World.Package);
            return File.Exists(path) ? new TextAsset { text = File.ReadAllText(path) } as T : null;
        }
    }
}

namespace UnityEditor.SceneManagement
{
    public enum NewSceneSetup { EmptyScene, DefaultGameObjects }
    public enum NewSceneMode { Single, Additive }

    public sealed class EditorSceneManager
    {
        public static bool SaveCurrentModifiedScenesIfUserWantsTo() => true;
        public static bool MarkSceneDirty(Scene scene) => true;

        public static Scene NewScene(NewSceneSetup setup, NewSceneMode mode)
        {
            World.Objects.Clear();
            if (setup == NewSceneSetup.DefaultGameObjects) new GameObject { name = "Main Camera" }.AddComponent<Camera>();
            return default;
        }
    }
}

namespace UnityEditorInternal
{
    public class InternalEditorUtility { public static void AddTag(string tag) => World.Tags.Add(tag); }
}
