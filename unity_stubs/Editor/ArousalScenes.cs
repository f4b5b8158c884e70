using Sparring.Logic;
using UnityEditor;
using UnityEngine;

namespace Sparring.Editor
{
    /// <summary>The scene that trains on labelled clips. The character and its clips are the user's to add.</summary>
    static class ArousalScenes
    {
        const int Agents = 32;

        [MenuItem("Tools/Sparring/Hand Empathy/Training Scene")]
        static void Training() => SceneKit.InNewScene(() =>
        {
            var library = SceneKit.Empty("Clip Library", null, Vector3.zero).AddComponent<ClipLibrary>();
            for (var index = 0; index < Agents; index++)
            {
                var owner = SceneKit.Empty($"Guesser {index + 1}", library.transform, Vector3.zero);
                AgentSetup.AddAgent<ClipTrainingAgent>(owner, Contract.HandEmpathy);
            }
            Selection.activeGameObject = library.gameObject;
        });
    }
}
