using System;
using UnityEditor.SceneManagement;
using UnityEngine;
using Object = UnityEngine.Object;

namespace Sparring.Editor
{
    /// <summary>Making a scene from primitives, in any render pipeline.</summary>
    static class SceneKit
    {
        /// <summary>Builds in a new scene with a camera and a light, unless the user cancels saving the open one.</summary>
        public static void InNewScene(Action build)
        {
            if (Application.isPlaying)
            {
                Debug.LogWarning("Stop Play before building a scene.");
                return;
            }
            if (!EditorSceneManager.SaveCurrentModifiedScenesIfUserWantsTo()) return;
            var scene = EditorSceneManager.NewScene(NewSceneSetup.DefaultGameObjects, NewSceneMode.Single);
            build();
            EditorSceneManager.MarkSceneDirty(scene);
        }

        public static GameObject Empty(string name, Transform parent, Vector3 position) =>
            Attach(new GameObject(), name, parent, position);

        public static GameObject Solid(PrimitiveType type, string name, Transform parent, Vector3 position, Vector3 scale, Material material)
        {
            var shape = Attach(GameObject.CreatePrimitive(type), name, parent, position);
            shape.transform.localScale = scale;
            shape.GetComponent<Renderer>().sharedMaterial = material;
            return shape;
        }

        /// <summary>A primitive that is only seen.</summary>
        public static GameObject Look(PrimitiveType type, string name, Transform parent, Vector3 position, Vector3 scale, Material material)
        {
            var shape = Solid(type, name, parent, position, scale, material);
            Object.DestroyImmediate(shape.GetComponent<Collider>());
            return shape;
        }

        /// <summary>Copies a primitive's material, which has the shader of the project's own pipeline.</summary>
        public static Material Paint(float red, float green, float blue)
        {
            var sample = GameObject.CreatePrimitive(PrimitiveType.Cube);
            var material = new Material(sample.GetComponent<Renderer>().sharedMaterial) { color = new Color(red, green, blue) };
            Object.DestroyImmediate(sample);
            return material;
        }

        static GameObject Attach(GameObject child, string name, Transform parent, Vector3 position)
        {
            child.name = name;
            child.transform.SetParent(parent, false);
            child.transform.localPosition = position;
            return child;
        }
    }
}
