using System;
using System.Collections.Generic;
using System.Linq;
using UnityEditor;
using UnityEngine;

namespace Sparring.Train
{
    /// <summary>Only draws. A button's work waits until the drawing is over, since it changes what is drawn.</summary>
    sealed class TrainWindow : EditorWindow
    {
        readonly IScene scene = new OpenScene();
        List<(string Problem, string Label, Action Mend)> problems = new List<(string, string, Action)>();
        Vector2 scroll;
        bool showsMore, isPlaying;
        string assigned;
        double nextCheck;

        [MenuItem("Window/Sparring/Train")]
        static void Open() => GetWindow<TrainWindow>("Train");

        void OnEnable() => Trainer.Polled += Refresh;

        void OnDisable() => Trainer.Polled -= Refresh;

        void Refresh()
        {
            var installation = Trainer.Installation;
            if (installation.Python == null && !installation.IsBusy && installation.Message == "") installation.Find();
            isPlaying = EditorApplication.isPlayingOrWillChangePlaymode;
            if (!isPlaying && EditorApplication.timeSinceStartup >= nextCheck)
            {
                (problems, nextCheck) = (SceneCheck.Problems(scene), EditorApplication.timeSinceStartup + 2);
            }
            Repaint();
        }

        void OnGUI()
        {
            if (Trainer.Session == null) return;
            scroll = EditorGUILayout.BeginScrollView(scroll);
            if (Trainer.Installation.Python == null) DrawInstall(Trainer.Installation);
            else DrawRun(Trainer.Session, Trainer.Installation);
            EditorGUILayout.EndScrollView();
        }

        void Button(string label, Action act, bool isEnabled = true)
        {
            using (new EditorGUI.DisabledScope(!isEnabled))
            {
                if (!GUILayout.Button(label)) return;
                EditorApplication.delayCall += () =>
                {
                    act();
                    nextCheck = 0;
                };
            }
        }

        void DrawInstall(Installation installation)
        {
            if (installation.IsBusy)
            {
                EditorGUI.ProgressBar(GUILayoutUtility.GetRect(100, 22), installation.Progress, installation.Message);
                return;
            }
            EditorGUILayout.HelpBox(installation.Message, MessageType.Info);
            DrawInstallButtons(installation);
        }

        void DrawInstallButtons(Installation installation)
        {
            Button("Install Sparring", () => installation.Install(Trainer.Source));
            Button("Look Again", () => installation.Find());
            Button("Choose a Python...", () =>
            {
                if (EditorUtility.OpenFilePanel("A Python that has Sparring", "", "") is { Length: > 0 } python) installation.Find(python);
            });
        }

        void DrawRun(Session session, Installation installation)
        {
            var isIdle = !session.IsRunning && !isPlaying;
            foreach (var (problem, label, mend) in problems.Where(_ => isIdle))
            {
                EditorGUILayout.HelpBox(problem, MessageType.Warning);
                if (mend != null) Button(label, mend);
            }
            using (new EditorGUI.DisabledScope(session.IsRunning)) DrawSettings(session, installation);
            EditorGUILayout.BeginHorizontal();
            Button("Train", () => Begin(session.Train, installation), isIdle);
            Button("Resume", () => Begin(session.Resume, installation), isIdle && session.CanResume);
            Button("Stop", session.Stop, session.IsRunning);
            Button("Open Report", () => EditorUtility.OpenWithDefaultApp(session.Status.Report), session.Status?.Report != null);
            EditorGUILayout.EndHorizontal();
            EditorGUILayout.LabelField(session.Activity, EditorStyles.wordWrappedLabel);
            if (session.Problem != null) EditorGUILayout.HelpBox(session.Problem, MessageType.Error);
            foreach (var notice in session.Status?.Notices ?? Array.Empty<string>()) EditorGUILayout.HelpBox(notice, MessageType.Warning);
            foreach (var behavior in session.Status?.Behaviors ?? Array.Empty<BehaviorStatus>()) DrawBehavior(behavior, session.AssetOf(behavior), isIdle);
            if (assigned != null) EditorGUILayout.HelpBox(assigned, MessageType.Info);
        }

        void Begin(Action<string> start, Installation installation)
        {
            assigned = null;
            start(installation.Python);
        }

        void DrawSettings(Session session, Installation installation)
        {
            var settings = session.Settings;
            EditorGUI.BeginChangeCheck();
            settings.RunId = EditorGUILayout.TextField("Run name", settings.RunId);
            showsMore = EditorGUILayout.Foldout(showsMore, "More", true);
            if (showsMore)
            {
                settings.Config = EditorGUILayout.TextField("Config (optional)", settings.Config);
                settings.Moved = EditorGUILayout.TextField("--moved (if asked)", settings.Moved);
                settings.Port = EditorGUILayout.IntField("Port", settings.Port);
                EditorGUILayout.LabelField(installation.Python, EditorStyles.wordWrappedLabel);
            }
            if (EditorGUI.EndChangeCheck()) session.Save();
            if (showsMore || session.Problem != null && session.Status == null) DrawInstallButtons(installation);
        }

        void DrawBehavior(BehaviorStatus behavior, string asset, bool isIdle)
        {
            var score = behavior.Score is double value ? $", {behavior.Measure} {value:G4}" : "";
            EditorGUILayout.LabelField($"{behavior.Name}: {behavior.Steps:N0} steps{score}", EditorStyles.boldLabel);
            if (behavior.Measure != null) DrawCurve(behavior.Curve);
            EditorGUILayout.HelpBox(behavior.Verdict.Summary, TypeOf(behavior.Tone));
            foreach (var finding in behavior.Findings) EditorGUILayout.HelpBox($"{finding.Problem}\n{finding.Fix}", TypeOf(finding.Level));
            Button("Put the Model on the Agents", () => assigned = SceneCheck.Assign(scene, behavior.Name, asset), isIdle && asset != null);
        }

        static MessageType TypeOf(string level) => level == "error" ? MessageType.Error : level == "warning" ? MessageType.Warning : MessageType.Info;

        static void DrawCurve(double[][] points)
        {
            var area = GUILayoutUtility.GetRect(100, 120);
            if (Event.current.type != EventType.Repaint || points.Length < 2) return;
            var (first, last, low, high) = (points[0][0], points[points.Length - 1][0], points.Min(each => each[1]), points.Max(each => each[1]));
            float Share(double value, double from, double to) => to > from ? (float)((value - from) / (to - from)) : 0.5f;
            EditorGUI.DrawRect(area, new Color(0.5f, 0.5f, 0.5f, 0.15f));
            Handles.color = new Color(0.2f, 0.55f, 1);
            Handles.DrawAAPolyLine(3, points.Select(each => new Vector3(area.x + area.width * Share(each[0], first, last), area.y + area.height * (1 - Share(each[1], low, high)), 0)).ToArray());
            GUI.Label(new Rect(area.x, area.y, area.width, 16), high.ToString("G4"));
            GUI.Label(new Rect(area.x, area.y + area.height - 16, area.width, 16), low.ToString("G4"));
        }
    }
}
