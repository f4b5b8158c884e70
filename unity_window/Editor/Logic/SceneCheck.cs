using System;
using System.Collections.Generic;
using System.Linq;

namespace Sparring.Train
{
    /// <summary>The settings of a scene that matter to training, and that only the editor can see.</summary>
    public interface IScene
    {
        /// <summary>Those that are active.</summary>
        IReadOnlyList<IAgent> Agents { get; }
        /// <summary>As in Project Settings > Player.</summary>
        bool RunsInBackground { get; set; }
        /// <summary>Makes changes that one Undo takes back.</summary>
        void Change(string name, Action changes);
        /// <summary>Imports a model. Returns null if Unity cannot.</summary>
        object LoadModel(string asset);
    }

    /// <summary>An agent and its components.</summary>
    public interface IAgent
    {
        /// <summary>Its Behavior Name.</summary>
        string Behavior { get; }
        /// <summary>Whether its Behavior Type is Default.</summary>
        bool IsDefault { get; }
        /// <summary>Whether it has one that is enabled.</summary>
        bool HasDecisionRequester { get; }
        /// <summary>0 means no limit.</summary>
        int MaxStep { get; set; }
        /// <summary>Sets its Behavior Type.</summary>
        void MakeDefault();
        /// <summary>Adds one, or enables the one that it has.</summary>
        void AddDecisionRequester();
        /// <summary>Takes what <see cref="IScene.LoadModel"/> returned.</summary>
        void SetModel(object model);
    }

    /// <summary>Finds what would spoil a run, and offers to mend it. Each may be meant, so none stops a run.</summary>
    public static class SceneCheck
    {
        const int UsualMaxStep = 5000;

        /// <summary>Returns each problem with a button's label and what that does, if it can be mended.</summary>
        public static List<(string Problem, string Label, Action Mend)> Problems(IScene scene)
        {
            var found = new List<(string, string, Action)>();
            var agents = scene.Agents;
            if (agents.Count == 0) found.Add(("The open scene has no active Agent. That is fine only if your game makes them in Play.", null, null));
            foreach (var behavior in agents.GroupBy(agent => agent.Behavior))
            {
                void Check(Func<IAgent, bool> isSo, string problem, string label, Action<IAgent> mend)
                {
                    var chosen = behavior.Where(isSo).ToList();
                    var who = chosen.Count == 1 ? "An agent" : $"Each of {chosen.Count} agents";
                    if (chosen.Count > 0) found.Add(($"{who} of '{behavior.Key}' {problem}", label, () => scene.Change(label, () => chosen.ForEach(mend))));
                }

                Check(agent => !agent.IsDefault, "will not train, since its Behavior Type is not Default.", "Set to Default", agent => agent.MakeDefault());
                Check(agent => !agent.HasDecisionRequester, "has no Decision Requester. It needs one, unless your script calls RequestDecision.", "Add Decision Requester", agent => agent.AddDecisionRequester());
                Check(agent => agent.MaxStep == 0, "has Max Step 0, so if it gets stuck it stays stuck. That is fine if your script ends every episode.", $"Set Max Step to {UsualMaxStep}", agent => agent.MaxStep = UsualMaxStep);
            }
            if (!scene.RunsInBackground) found.Add(("Run In Background is off, so training pauses whenever Unity loses the focus.", "Turn On", () => scene.RunsInBackground = true));
            return found;
        }

        /// <summary>Puts a model on every agent of a behavior, and says how that went.</summary>
        public static string Assign(IScene scene, string behavior, string asset)
        {
            var agents = scene.Agents.Where(agent => agent.Behavior == behavior).ToList();
            if (agents.Count == 0) return $"The open scene has no agent of '{behavior}'. Drag {asset} to its prefab's Behavior Parameters > Model.";
            if (!(scene.LoadModel(asset) is object model)) return $"Unity could not import {asset}. The Console says why.";
            scene.Change("Assign Model", () => agents.ForEach(agent => agent.SetModel(model)));
            return $"{asset} is now the model of {(agents.Count == 1 ? "the agent" : $"all {agents.Count} agents")} of '{behavior}'. Press Play to watch.";
        }
    }
}
