using Sparring.Logic;
using UnityEditor;
using UnityEngine;
using static Sparring.Editor.SceneKit;

namespace Sparring.Editor
{
    /// <summary>Corridors, one above another, with one runner each.</summary>
    static class GravityRunScenes
    {
        const int TrainingCorridors = 20, ShownCorridors = 4;
        const float Spacing = 8, Middle = 3, Length = 60;

        [MenuItem("Tools/Sparring/Gravity Run/Training Scene")]
        static void Training() => InNewScene(() => Build(TrainingCorridors, Level.Normal));

        [MenuItem("Tools/Sparring/Gravity Run/Training Scene, Hard Level")]
        static void HardTraining() => InNewScene(() => Build(TrainingCorridors, Level.Hard));

        [MenuItem("Tools/Sparring/Gravity Run/Scene To Play")]
        static void ToPlay() => InNewScene(() => Build(1, Level.Normal));

        static void Build(int corridors, Level level)
        {
            Material red = Paint(0.95f, 0.3f, 0.3f), blue = Paint(0.3f, 0.55f, 1), grey = Paint(0.25f, 0.28f, 0.35f);
            for (var index = 0; index < corridors; index++)
            {
                var course = Empty($"Corridor {index + 1}", null, -Spacing * index * Vector3.up).AddComponent<GravityRunCourse>();
                var (corridor, slab) = (course.transform, new Vector3(Length, 0.6f, 2));
                (course.level, course.red, course.blue) = (level, red, blue);
                Look(PrimitiveType.Cube, "Floor", corridor, new Vector3(Middle, (float)Course.Floor - 0.3f, 0), slab, grey);
                Look(PrimitiveType.Cube, "Ceiling", corridor, new Vector3(Middle, (float)Course.Ceiling + 0.3f, 0), slab, grey);
                var block = Look(PrimitiveType.Cube, "Block", corridor, Vector3.zero, Vector3.one, red);
                block.SetActive(false);
                course.blockTemplate = block.GetComponent<Renderer>();

                var (start, size) = (new Vector3((float)Runner.X, 0, 0), 2 * (float)Runner.Radius * Vector3.one);
                var runner = Look(PrimitiveType.Capsule, "Runner", corridor, start, size, red);
                AgentSetup.AddAgent<GravityRunAgent>(runner, Contract.GravityRun(level));
            }
            var shown = System.Math.Min(corridors, ShownCorridors);
            var camera = Camera.main;
            camera.orthographic = true;
            camera.orthographicSize = Spacing * shown / 2 + 2.5f;
            camera.transform.position = new Vector3(Middle, -Spacing * (shown - 1) / 2, -10);
            camera.clearFlags = CameraClearFlags.SolidColor;
            camera.backgroundColor = new Color(0.06f, 0.08f, 0.12f);
        }
    }
}
