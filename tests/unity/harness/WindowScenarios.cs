// The Train window in a project that is the working folder. Each question is what it draws.
using System;
using System.Linq;
using System.Reflection;
using System.Text.Json.Nodes;
using Simulated;
using Unity.MLAgents;
using Unity.MLAgents.Policies;
using UnityEditor;
using UnityEngine;

static class WindowScenarios
{
    const BindingFlags Any = BindingFlags.NonPublic | BindingFlags.Public | BindingFlags.Static | BindingFlags.Instance;
    static readonly Assembly Package = Assembly.Load("Sparring.Train");
    static object window;

    static void Call(string method) => window.GetType().GetMethod(method, Any).Invoke(window, null);

    // Nothing of the last window, session or installation is left, as after a domain reload.
    static void Reload()
    {
        if (window != null) Call("OnDisable");
        EditorApplication.update = null;
        Package.GetType("Sparring.Train.Trainer").GetMethod("Load", Any).Invoke(null, null);
        window = Activator.CreateInstance(Package.GetType("Sparring.Train.TrainWindow"));
        Call("OnEnable");
    }

    public static void Window(JsonNode given)
    {
        World.Package = (string)given["package"];
        Environment.SetEnvironmentVariable("PATH", (string)given["path"]);
        var agents = given["agents"].AsArray().Select(behavior =>
        {
            var agent = new GameObject().AddComponent<Agent>();
            var parameters = agent.GetComponent<BehaviorParameters>();
            (parameters.BehaviorName, parameters.BehaviorType) = ((string)behavior, BehaviorType.HeuristicOnly);
            return parameters;
        }).ToList();
        Reload();
        for (JsonNode asked = new JsonObject(); ;)
        {
            if (asked["reload"] != null) Reload();
            if (asked["undo"] != null) Undo.PerformUndo();
            foreach (var (label, text) in asked["fill"]?.AsObject() ?? new JsonObject()) Screen.Typed[label] = (string)text;
            EditorApplication.timeSinceStartup += 10;
            EditorApplication.update();
            Screen.Drawn.Clear();
            Screen.Pressed = (string)asked["press"];
            Call("OnGUI");
            EditorApplication.delayCall?.Invoke();
            EditorApplication.delayCall = null;
            asked = Program.Ask(new { drawn = Screen.Drawn, playing = EditorApplication.isPlaying, models = agents.Select(each => each.Model?.name) });
        }
    }

    public static void Source(JsonNode given) =>
        Program.Ask(Sparring.Train.Installation.Source((string)given["package"], (string)given["id"], (string)given["commit"]));
}
