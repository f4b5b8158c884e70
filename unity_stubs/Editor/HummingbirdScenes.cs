using System;
using System.Collections.Generic;
using System.Globalization;
using Sparring.Logic;
using Unity.MLAgents.Sensors;
using UnityEditor;
using UnityEditorInternal;
using UnityEngine;
using static Sparring.Editor.SceneKit;

namespace Sparring.Editor
{
    /// <summary>Islands with the layout of the mock's default one. Lengths are metres.</summary>
    sealed class HummingbirdScenes
    {
        const string Layout = "Packages/com.sparring.games/Editor/Island/";
        const float GroundHeight = 1.1f, CeilingHeight = 6.734f, WallDistance = 8.660f, Spacing = 24;
        const float StemHeight = 0.54f, StemRadius = 0.01f, RayLength = 20;
        const int IgnoreRaycastLayer = 2;

        // A flower's centre and axis, in its plant's frame.
        static readonly (Vector3 centre, Vector3 axis)[] Flowers =
        {
            (new Vector3(0, 0.5528f, -0.0170f), new Vector3(0, 0.9135f, -0.4067f)),
            (new Vector3(0.0265f, 0.4870f, 0.0146f), new Vector3(0.6634f, 0.6428f, 0.3830f)),
            (new Vector3(-0.0302f, 0.4557f, 0.0046f), new Vector3(-0.7544f, 0.6428f, 0.1330f)),
        };

        readonly Material grass = Paint(0.3f, 0.5f, 0.25f), stone = Paint(0.5f, 0.5f, 0.5f), leaf = Paint(0.15f, 0.6f, 0.3f);
        readonly Material petal = Paint(0.95f, 0.3f, 0.4f), nectar = Paint(1, 0.85f, 0.3f), feather = Paint(0.2f, 0.55f, 0.95f);

        [MenuItem("Tools/Sparring/Hummingbird/Training Scene")]
        static void Training() => InNewScene(() => new HummingbirdScenes().Build(8));

        [MenuItem("Tools/Sparring/Hummingbird/Scene To Play")]
        static void ToPlay() => InNewScene(() => new HummingbirdScenes().Build(1));

        void Build(int islands)
        {
            InternalEditorUtility.AddTag(HummingbirdArea.BoundaryTag);
            InternalEditorUtility.AddTag(Flower.NectarTag);
            for (var index = 0; index < islands; index++)
            {
                // Around the origin, where floats are finest.
                var place = Spacing * new Vector3((index + 1) % 3 - 1, 0, (index / 3 + 1) % 3 - 1);
                var bird = AddBird(AddIsland($"Island {index + 1}", place));
                if (index > 0) continue;
                var camera = Camera.main;
                camera.nearClipPlane = 0.01f;
                camera.transform.SetParent(bird, false);
                camera.transform.localPosition = new Vector3(0, 0.1f, -0.35f);
                camera.transform.localRotation = Quaternion.Euler(8, 0, 0);
            }
        }

        static IEnumerable<float[]> Rows(string file)
        {
            var lines = AssetDatabase.LoadAssetAtPath<TextAsset>(Layout + file).text.Trim().Split('\n');
            for (var line = 1; line < lines.Length; line++)
                yield return Array.ConvertAll(lines[line].Split(','), cell => float.Parse(cell, CultureInfo.InvariantCulture));
        }

        Transform AddIsland(string name, Vector3 place)
        {
            var area = Empty(name, null, place).AddComponent<HummingbirdArea>();
            var island = area.transform;
            Solid(PrimitiveType.Cube, "Ground", island, new Vector3(0, GroundHeight - 0.5f, 0), new Vector3(21, 1, 21), grass);
            AddBoundary("Ceiling", island, new Vector3(0, CeilingHeight + 0.5f, 0), new Vector3(21, 1, 21));
            for (var side = 0; side < 6; side++)
            {
                var turn = Quaternion.Euler(0, 60 * side, 0);
                var wall = AddBoundary("Wall", island, turn * new Vector3(WallDistance + 0.5f, 4, 0), new Vector3(1, 8, 11));
                wall.localRotation = turn;
            }
            foreach (var row in Rows("obstacles.csv"))
                Solid(PrimitiveType.Sphere, "Obstacle", island, new Vector3(row[0], row[1], row[2]), 2 * row[3] * Vector3.one, stone);
            foreach (var row in Rows("plants.csv")) area.plants.Add(AddPlant(island, new Vector3(row[0], row[1], row[2])));
            return island;
        }

        static Transform AddBoundary(string name, Transform island, Vector3 place, Vector3 size)
        {
            var boundary = Empty(name, island, place);
            boundary.tag = HummingbirdArea.BoundaryTag;
            boundary.AddComponent<BoxCollider>().size = size;
            return boundary.transform;
        }

        Transform AddPlant(Transform island, Vector3 root)
        {
            var plant = Empty("Plant", island, root).transform;
            var stemScale = new Vector3(2 * StemRadius, StemHeight / 2 + StemRadius, 2 * StemRadius);
            Solid(PrimitiveType.Capsule, "Stem", plant, StemHeight / 2 * Vector3.up, stemScale, leaf);
            foreach (var (centre, axis) in Flowers)
            {
                var flower = Empty("Flower", plant, centre).AddComponent<Flower>().transform;
                flower.localRotation = Quaternion.FromToRotation(Vector3.up, axis);
                Look(PrimitiveType.Sphere, "Cup", flower, 0.009f * Vector3.up, new Vector3(0.02f, 0.03f, 0.02f), leaf);
                AddDisc("Petals", flower, Blossom.NectarHeight - 0.0006, Blossom.PetalRadius, petal);
                AddDisc("Nectar", flower, Blossom.NectarHeight, Blossom.NectarRadius, nectar).tag = Flower.NectarTag;
            }
            return plant;
        }

        static GameObject AddDisc(string name, Transform flower, double height, double radius, Material material)
        {
            var scale = new Vector3(2 * (float)radius, 0.0005f, 2 * (float)radius);
            var disc = Look(PrimitiveType.Cylinder, name, flower, (float)height * Vector3.up, scale, material);
            var collider = disc.AddComponent<MeshCollider>(); // a cylinder's own is a capsule, which cannot be flat
            collider.sharedMesh = disc.GetComponent<MeshFilter>().sharedMesh;
            collider.convex = true;
            collider.isTrigger = true;
            return disc;
        }

        Transform AddBird(Transform island)
        {
            var bird = Empty("Hummingbird", island, new Vector3(0, 2, -4));
            bird.layer = IgnoreRaycastLayer; // so that its rays do not see it
            var body = bird.AddComponent<Rigidbody>();
            body.useGravity = false;
            body.freezeRotation = true;
            AddBodyPart(bird, "Body", new Vector3(0, -0.04f, -0.04f), 0.04f);
            AddBodyPart(bird, "Head", new Vector3(0, -0.01f, -0.005f), 0.02f);
            Look(PrimitiveType.Cube, "Beak", bird.transform, new Vector3(0, 0, 0.025f), new Vector3(0.003f, 0.003f, 0.03f), stone);
            Look(PrimitiveType.Sphere, "Wings", bird.transform, new Vector3(0, -0.015f, -0.04f), new Vector3(0.2f, 0.006f, 0.04f), leaf);
            AddRays(bird, "RayDown", height: -0.005f, pitch: 90, perDirection: 0);
            AddRays(bird, "RaysForward", height: 0.005f, pitch: 0, perDirection: 3);
            AddRays(bird, "RayUp", height: 0.005f, pitch: -90, perDirection: 0);
            return AgentSetup.AddAgent<HummingbirdAgent>(bird, Contract.Hummingbird).transform;
        }

        void AddBodyPart(GameObject bird, string name, Vector3 centre, float radius)
        {
            var collider = bird.AddComponent<SphereCollider>();
            (collider.center, collider.radius) = (centre, radius);
            Look(PrimitiveType.Sphere, name, bird.transform, centre, 2 * radius * Vector3.one, feather);
        }

        static void AddRays(GameObject bird, string name, float height, float pitch, int perDirection)
        {
            var rays = Empty(name, bird.transform, new Vector3(0, height, 0.02f)).AddComponent<RayPerceptionSensorComponent3D>();
            rays.transform.localRotation = Quaternion.Euler(pitch, 0, 0);
            rays.SensorName = name;
            rays.DetectableTags = new List<string> { "Untagged", HummingbirdArea.BoundaryTag };
            rays.RaysPerDirection = perDirection;
            rays.MaxRayDegrees = 60;
            rays.SphereCastRadius = 0;
            rays.RayLength = RayLength;
        }
    }
}
