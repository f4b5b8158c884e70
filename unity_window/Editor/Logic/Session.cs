using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Runtime.Serialization;

namespace Sparring.Train
{
    /// <summary>What the editor is to do next.</summary>
    public enum PlayCommand
    {
        /// <summary>Nothing.</summary>
        None,
        /// <summary>The trainer is ready.</summary>
        Enter,
        /// <summary>The trainer has ended.</summary>
        Exit,
    }

    /// <summary>What the user has typed.</summary>
    [DataContract]
    public sealed class RunSettings
    {
        /// <summary>The run's folder in `results`.</summary>
        [DataMember] public string RunId = "run";
        /// <summary>A trainer config's path, or nothing.</summary>
        [DataMember] public string Config = "";
        /// <summary>Values for `--moved`, with semicolons between them.</summary>
        [DataMember] public string Moved = "";
        /// <summary>As in Project Settings > ML-Agents.</summary>
        [DataMember] public int Port = 5004;
    }

    /// <summary>One trainer, from Train or Resume to its end. A new session picks up where the last one was.</summary>
    public sealed class Session
    {
        const string StateFile = "session.json", StatusFile = "status.json", StopFile = "stop", ArgumentsFile = "arguments.txt";
        readonly Files files;
        readonly int editorId;
        readonly Saved saved;

        [DataContract]
        sealed class Saved
        {
            [DataMember] public RunSettings Settings = new RunSettings();
            [DataMember] public Job Trainer;
            [DataMember] public int EditorId;
            [DataMember] public bool HasEnteredPlay;
            [DataMember] public string Problem;
        }

        /// <summary>The trainer saves and ends once the process with this id has.</summary>
        public Session(Files files, int editorId)
        {
            (this.files, this.editorId) = (files, editorId);
            saved = files.Read<Saved>(StateFile) ?? new Saved();
            Status = files.Read<Status>(StatusFile);
        }

        /// <summary>Call <see cref="Save"/> after changing them.</summary>
        public RunSettings Settings => saved.Settings;

        /// <summary>The trainer's last word, or null.</summary>
        public Status Status { get; private set; }

        /// <summary>Whether there is a trainer, which may still be starting or saving.</summary>
        public bool IsRunning => saved.Trainer != null;

        /// <summary>Why the last run failed, or null.</summary>
        public string Problem => saved.Problem;

        /// <summary>Whether there is a run of the name that is typed.</summary>
        public bool CanResume => File.Exists($"{files.Project}/results/{Settings.RunId.Trim()}/configuration.yaml");

        /// <summary>A few words on how it stands.</summary>
        public string Activity =>
            !IsRunning ? Status?.State switch { "finished" => "Finished.", "stopped" => "Stopped, and saved.", _ => "" }
            : File.Exists(files[StopFile]) ? "Saving..."
            : Status?.State switch { "training" => "Training.", "waiting" => Status.Message, _ => "Starting the trainer..." };

        /// <summary>Keeps the settings for after a domain reload.</summary>
        public void Save() => files.Write(StateFile, saved);

        /// <summary>Starts a new run. If its name is taken it gets a number, so that no run is replaced.</summary>
        public void Train(string python)
        {
            if (IsRunning) return;
            var stem = System.Text.RegularExpressions.Regex.Replace(Settings.RunId.Trim(), @"-\d+$", "");
            for (var number = 2; CanResume; number++) Settings.RunId = $"{stem}-{number}";
            Start(python, Array.Empty<string>());
        }

        /// <summary>Carries on with the run, also if sensors or actions have changed.</summary>
        public void Resume(string python)
        {
            if (IsRunning) return;
            var moves = Settings.Moved.Split(';').Where(each => each.Trim().Length > 0);
            Start(python, moves.Select(each => $"--moved={each.Trim()}").Append("--resume"));
        }

        /// <summary>Asks the trainer to save and end. This needs no console and no signal.</summary>
        public void Stop() => File.WriteAllText(files[StopFile], "");

        void Start(string python, IEnumerable<string> more)
        {
            Settings.RunId = Settings.RunId.Trim();
            var arguments = more.Concat(new[]
            {
                $"--run-id={Settings.RunId}",
                $"--model-to=Assets/Models/{Settings.RunId}",
                $"--base-port={Settings.Port.ToString(CultureInfo.InvariantCulture)}",
                $"--parent={editorId.ToString(CultureInfo.InvariantCulture)}",
                $"--status-file={Files.Folder}/{StatusFile}",
                $"--stop-file={Files.Folder}/{StopFile}",
            }).ToList();
            if (Settings.Config.Trim(' ', '"') is { Length: > 0 } config) arguments.AddRange(new[] { "--", config });
            (Status, saved.EditorId, saved.HasEnteredPlay, saved.Problem) = (null, editorId, false, null);
            File.Delete(files[StatusFile]);
            File.Delete(files[StopFile]);
            File.WriteAllLines(files[ArgumentsFile], arguments.Select(each => each.Replace('\n', ' ').Replace('\r', ' ')));
            try
            {
                saved.Trainer = Job.Start(python, $"-m sparring learn @{Files.Folder}/{ArgumentsFile}", files.Project);
            }
            catch (Win32Exception)
            {
                saved.Problem = $"The trainer is missing: {python} cannot be started. Press Look Again, or install it anew.";
            }
            Save();
        }

        /// <summary>Catches up. Call it a few times a second, and do as it says.</summary>
        public PlayCommand Poll()
        {
            if (!IsRunning) return PlayCommand.None;
            var isAlive = saved.Trainer.IsAlive;  // asked first, since it writes its last status and then ends
            Status = files.Read<Status>(StatusFile) ?? Status;
            var isOurs = saved.EditorId == editorId;  // or else that of an editor that was closed
            if (Status?.IsOver == true || !isAlive)
            {
                (saved.Trainer, saved.Problem) = (null, WhatWentWrong());
                Save();
                return saved.HasEnteredPlay && isOurs ? PlayCommand.Exit : PlayCommand.None;
            }
            if (Status?.State == "training" && Settings.Moved != "")
            {
                Settings.Moved = "";  // the checkpoint has them by now, and they must not be made twice
                Save();
            }
            if (Status?.State != "waiting" || saved.HasEnteredPlay || !isOurs || File.Exists(files[StopFile])) return PlayCommand.None;
            saved.HasEnteredPlay = true;
            Save();
            return PlayCommand.Enter;
        }

        string WhatWentWrong() =>
            Status == null ? "The trainer ended before it could start. Its install may be damaged: press Look Again, or install it anew."
            : Status.State == "failed" ? Status.Message
            : Status.IsOver ? null
            : "The trainer ended unexpectedly, as when memory runs out. It saves every minute, and Resume carries on from there.";

        /// <summary>Returns a model's path as Unity names assets, or null if there is none in Assets yet.</summary>
        public string AssetOf(BehaviorStatus behavior)
        {
            var path = behavior.Model?.Replace('\\', '/') ?? "";
            var start = path.LastIndexOf("/Assets/Models/", StringComparison.Ordinal);
            return start < 0 || !File.Exists(path) ? null : path.Substring(start + 1);
        }
    }
}
