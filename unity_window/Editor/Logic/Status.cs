using System.Runtime.Serialization;

#pragma warning disable CS1591 // docs/status-file.md says what each field holds

namespace Sparring.Train
{
    /// <summary>What the trainer, or the installer, last wrote about itself.</summary>
    [DataContract]
    public sealed class Status
    {
        [DataMember(Name = "state")] public string State;
        [DataMember(Name = "message")] public string Message;
        [DataMember(Name = "progress")] public float Progress;
        [DataMember(Name = "report")] public string Report;
        [DataMember(Name = "notices")] public string[] Notices;
        [DataMember(Name = "behaviors")] public BehaviorStatus[] Behaviors;

        public bool IsOver => State == "finished" || State == "stopped" || State == "failed";
    }

    [DataContract]
    public sealed class BehaviorStatus
    {
        [DataMember(Name = "name")] public string Name;
        [DataMember(Name = "steps")] public long Steps;
        [DataMember(Name = "measure")] public string Measure;
        [DataMember(Name = "score")] public double? Score;
        [DataMember(Name = "curve")] public double[][] Curve;
        [DataMember(Name = "tone")] public string Tone;
        [DataMember(Name = "verdict")] public Verdict Verdict;
        [DataMember(Name = "findings")] public Finding[] Findings;
        [DataMember(Name = "model")] public string Model;
    }

    [DataContract]
    public sealed class Verdict
    {
        [DataMember(Name = "summary")] public string Summary;
    }

    [DataContract]
    public sealed class Finding
    {
        [DataMember(Name = "level")] public string Level;
        [DataMember(Name = "problem")] public string Problem;
        [DataMember(Name = "fix")] public string Fix;
    }
}
