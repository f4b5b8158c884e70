using System.Collections.Generic;
using Sparring;
using UnityEngine;

#pragma warning disable CS0114 // from ML-Agents 2.3 on, an Awake of one's own draws this warning

/// Uses all that Don't Panic's subclasses do: private Unity messages, its fields, and the names of ML-Agents 0.7.
public class Companion : HandEmpathyAgent
{
    public readonly List<Vector3> Heard = new List<Vector3>();
    public readonly SortedSet<string> Calls = new SortedSet<string>();

    private void Awake() => (filterBeta, showDebug, worldCenter) = (0.2f, false, null);

    void Start() => Calls.Add("Start");

    void Update()
    {
        if (Heard.Count > 60 && Calls.Add("Done")) this.Done();
    }

    void LateUpdate() => Calls.Add("LateUpdate");

    public override void InitializeAgent() => Calls.Add("InitializeAgent");

    public override void AgentReset() => Calls.Add("AgentReset");

    public override void OnNewPrediction(Vector3 inference) => Heard.Add(inference);
}
