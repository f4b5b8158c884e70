using System;
using System.Collections.Generic;
using System.Linq;
using Unity.MLAgents;
using Unity.MLAgents.Policies;
using UnityEditor;
using UnityEngine.SceneManagement;

namespace Sparring.Train
{
    /// <summary>The scenes that are open in the editor.</summary>
    sealed class OpenScene : IScene
    {
        public IReadOnlyList<IAgent> Agents =>
            Enumerable.Range(0, SceneManager.sceneCount).Select(SceneManager.GetSceneAt).Where(scene => scene.isLoaded)
                .SelectMany(scene => scene.GetRootGameObjects()).SelectMany(root => root.GetComponentsInChildren<Agent>(false))
                .Where(agent => agent.enabled && agent.gameObject.activeInHierarchy && agent.TryGetComponent<BehaviorParameters>(out _))
                .Select(agent => (IAgent)new SceneAgent(agent)).ToList();

        public bool RunsInBackground
        {
            get => PlayerSettings.runInBackground;
            set => PlayerSettings.runInBackground = value;
        }

        public void Change(string name, Action changes)
        {
            Undo.IncrementCurrentGroup();
            var group = Undo.GetCurrentGroup();
            changes();
            Undo.SetCurrentGroupName(name);
            Undo.CollapseUndoOperations(group);
        }

        public object LoadModel(string asset)
        {
            AssetDatabase.Refresh();
            var model = AssetDatabase.LoadMainAssetAtPath(asset);
            return model == null || model is DefaultAsset ? null : model;
        }
    }

    /// <summary>Changes go through serialized properties, which gives Undo and prefab overrides, and suits each engine's model type.</summary>
    sealed class SceneAgent : IAgent
    {
        readonly Agent agent;
        readonly BehaviorParameters parameters;

        public SceneAgent(Agent agent) => (this.agent, parameters) = (agent, agent.GetComponent<BehaviorParameters>());

        public string Behavior => parameters.BehaviorName;
        public bool IsDefault => parameters.BehaviorType == BehaviorType.Default;
        public bool HasDecisionRequester => agent.TryGetComponent<DecisionRequester>(out var requester) && requester.enabled;

        public int MaxStep
        {
            get => agent.MaxStep;
            set => Set(agent, "MaxStep", property => property.intValue = value);
        }

        public void MakeDefault() => Set(parameters, "m_BehaviorType", property => property.intValue = (int)BehaviorType.Default);

        public void SetModel(object model) => Set(parameters, "m_Model", property => property.objectReferenceValue = (UnityEngine.Object)model);

        public void AddDecisionRequester()
        {
            if (agent.TryGetComponent<DecisionRequester>(out var requester)) Set(requester, "m_Enabled", property => property.boolValue = true);
            else Undo.AddComponent<DecisionRequester>(agent.gameObject);
        }

        static void Set(UnityEngine.Object target, string field, Action<SerializedProperty> change)
        {
            using var serialized = new SerializedObject(target);
            change(serialized.FindProperty(field));
            serialized.ApplyModifiedProperties();
        }
    }
}
