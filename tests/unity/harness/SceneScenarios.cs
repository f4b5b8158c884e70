using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Text.Json.Nodes;
using Simulated;
using Sparring;
using Unity.MLAgents;
using Unity.MLAgents.Policies;
using UnityEditor;
using UnityEngine;
using static Program;

/// The components and the menu items, in the simulated engine.
static class SceneScenarios
{
    static Academy Academy => Academy.Instance;

    /// Builds a menu item's scene and plays it, with one question on every Academy step.
    public static void PlayScene(JsonNode given)
    {
        var methods = Assembly.Load("Sparring.Editor").GetTypes().SelectMany(type => type.GetMethods(BindingFlags.Static | BindingFlags.NonPublic));
        methods.Single(method => method.GetCustomAttribute<MenuItem>()?.menuItem == "Tools/Sparring/" + given["menu"]).Invoke(null, null);
        foreach (var library in World.Find<ClipLibrary>()) AddClips(library, given["clips"].AsArray());
        foreach (var behavior in World.Find<BehaviorParameters>())
            behavior.BehaviorType = given["keyboard"] == null ? behavior.BehaviorType : BehaviorType.HeuristicOnly;
        SetParameters(given["parameters"]);
        Academy.Exchange = () => Exchange(given["probe"] == null ? null : Probe());
        World.Play();
        for (var frame = 1L; ; frame++) World.Frame(frame * (double)Time.fixedDeltaTime);
    }

    static void SetParameters(JsonNode values)
    {
        foreach (var (name, value) in values?.AsObject() ?? new JsonObject()) Academy.EnvironmentParameters.Values[name] = (float)value;
    }

    static void Exchange(object probe)
    {
        var answer = Ask(new
        {
            entries = Academy.Outbox.Select(entry => new
            {
                id = Academy.Agents.IndexOf(entry.Agent), entry.Observations, entry.Reward, entry.Done, entry.Interrupted,
            }),
            settings = Academy.Outbox.Take(1).Select(entry => Describe(entry.Agent)),
            stats = Academy.StatsRecorder.Values.Select(stat => new object[] { stat.Item1, stat.Item2 }),
            log = World.Log,
            probe,
        });
        Academy.StatsRecorder.Values.Clear();
        World.Log.Clear();
        SetParameters(answer["parameters"]);
        World.Held = answer["keys"]?.AsArray().Select(key => (string)key).ToArray() ?? World.Held;
        if (answer["reset"] != null) Academy.ResetAll();
        foreach (var (entry, row) in Academy.Outbox.Where(each => !each.Done).Zip(answer["actions"]?.AsArray() ?? new JsonArray()))
        {
            Array.ConvertAll(row[0].Numbers(), value => (float)value).CopyTo(entry.Agent.Actions.ContinuousActions.Array, 0);
            Array.ConvertAll(row[1].Numbers(), value => (int)value).CopyTo(entry.Agent.Actions.DiscreteActions.Array, 0);
        }
    }

    static object Describe(Agent agent) => new
    {
        behavior = agent.Behavior.BehaviorName,
        type = agent.Behavior.BehaviorType.ToString(),
        model = agent.Behavior.Model?.name,
        sensors = agent.Sensors.Select(sensor => new object[] { sensor.GetName(), sensor.GetObservationSpec().Size }),
        continuous = agent.Behavior.BrainParameters.ActionSpec.NumContinuousActions,
        branches = agent.Behavior.BrainParameters.ActionSpec.BranchSizes,
        period = agent.GetComponent<DecisionRequester>()?.DecisionPeriod,
        repeats = agent.GetComponent<DecisionRequester>()?.TakeActionsBetweenDecisions,
        maxStep = agent.MaxStep,
    };

    static float[] Numbers(Vector3 vector) => new[] { vector.x, vector.y, vector.z };

    /// What can be seen of the first agent.
    static object Probe()
    {
        var agent = Academy.Agents[0];
        var position = Numbers(agent.transform.localPosition);
        if (agent is HummingbirdAgent bird)
        {
            var area = bird.GetComponentInParent<HummingbirdArea>();
            return World.Time > 0.03 ? (object)new { position, bird.Bird.Pitch, bird.Bird.Yaw } : new
            {
                position, bird.Bird.Pitch, bird.Bird.Yaw,
                stems = area.plants.Select(plant => Numbers(plant.up)),
                centres = area.Flowers.Select(flower => flower.Blossom.Centre.Numbers()),
                axes = area.Flowers.Select(flower => flower.Blossom.Axis.Numbers()),
            };
        }
        var blocks = agent.transform.parent.GetComponentsInChildren<Renderer>(false).Where(view => view.name == "Block(Clone)");
        return new
        {
            position, isBlue = agent.GetComponent<Renderer>().sharedMaterial.color.b > 0.5,
            blocks = blocks.Select(view => Numbers(view.transform.localPosition).Concat(Numbers(view.transform.localScale)).Append(view.sharedMaterial.color.b)),
        };
    }

    /// A rig as in a headset: head and hands below a tracking space, which stands turned and far from the origin.
    static (Transform space, Transform head, Transform left, Transform right) MakeRig()
    {
        var parts = Enumerable.Range(0, 4).Select(_ => new GameObject().transform).ToArray();
        foreach (var part in parts.Skip(1)) part.SetParent(parts[0], false);
        return (parts[0], parts[1], parts[2], parts[3]);
    }

    static void Pose((Transform space, Transform head, Transform left, Transform right) rig, double[] row)
    {
        foreach (var (part, start) in new[] { (rig.head, 1), (rig.left, 8), (rig.right, 11) })
        {
            part.gameObject.SetActive(!double.IsNaN(row[start]));
            part.localPosition = new Vector3((float)row[start], (float)row[start + 1], (float)row[start + 2]);
        }
        rig.head.localRotation = new Quaternion((float)row[4], (float)row[5], (float)row[6], (float)row[7]);
    }

    /// A clip is its label, and its frames at 50 Hz.
    static void AddClips(ClipLibrary library, JsonArray clips)
    {
        var rig = MakeRig();
        (library.character, library.head, library.leftHand, library.rightHand) = (rig.space.gameObject, rig.head, rig.left, rig.right);
        foreach (var given in clips)
        {
            var frames = given[1].AsArray().Select(Program.Numbers).ToArray();
            var clip = new AnimationClip { name = "Wave", length = (float)frames[^1][0] + 1e-4f, Pose = time => Pose(rig, frames[Mathf.RoundToInt(time / 0.02f)]) };
            library.clips.Add(new LabelledClip { clip = clip, arousal = (float)given[0] });
        }
    }

    /// What the inspector of Behavior Parameters compares a model with, outside Play.
    public static void Inspect(JsonNode given)
    {
        var agents = new Agent[]
        {
            new GameObject().AddComponent<FlashlightAndHeartbeat>(), // which has a Reset of its own
            new GameObject().AddComponent<Companion>(),
            AgentSetup.AddAgent<ClipTrainingAgent>(new GameObject(), Sparring.Logic.Contract.HandEmpathy),
        };
        foreach (var agent in agents) agent.InitializeSensors();
        Ask(agents.Select(Describe));
    }

    /// Plays frames to the sample, a ported subclass and the recorder, while the tracking space walks and turns.
    public static void WearHeadset(JsonNode given)
    {
        Time.fixedDeltaTime = (float)given["fixedStep"];
        var rig = MakeRig();
        var (sample, ported) = (new GameObject().AddComponent<FlashlightAndHeartbeat>(), new GameObject().AddComponent<Companion>());
        (sample.flashlight, sample.heartbeat) = (sample.gameObject.AddComponent<Light>(), sample.gameObject.AddComponent<AudioSource>());
        sample.calibrationSeconds = 0;
        foreach (var agent in new HandEmpathyAgent[] { sample, ported }) (agent.head, agent.leftHand, agent.rightHand) = (rig.head, rig.left, rig.right);
        var recorder = new GameObject().AddComponent<PoseRecorder>();
        (recorder.head, recorder.leftHand, recorder.rightHand) = (rig.head, rig.left, rig.right);

        Academy.Exchange = () => Exchange(null);
        World.Play();
        foreach (var row in given["frames"].AsArray().Select(Program.Numbers))
        {
            rig.space.localPosition = new Vector3(3000 + (float)row[0], 0, -2000);
            rig.space.localRotation = Quaternion.Euler(0, 45 * (float)row[0], 0);
            Pose(rig, row);
            World.Frame(row[0]);
        }
        World.SendToAll("OnDisable");
        Ask(new
        {
            inferences = ported.Heard.Select(Numbers), ported.Calls, recording = recorder.FilePath, range = new[] { sample.calm, sample.panic },
            sample = new[] { sample.FilteredArousal, sample.flashlight.spotAngle, sample.flashlight.intensity, sample.heartbeat.pitch },
        });
    }
}
