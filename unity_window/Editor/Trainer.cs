using System;
using System.Diagnostics;
using System.IO;
using UnityEditor;
using UnityEngine;
using PackageInfo = UnityEditor.PackageManager.PackageInfo;

namespace Sparring.Train
{
    /// <summary>Follows the trainer whether or not the window is open. It is made anew after each domain reload.</summary>
    static class Trainer
    {
        const double PollSeconds = 0.25;
        static double nextPoll;

        public static Installation Installation { get; private set; }
        public static Session Session { get; private set; }
        public static string Source { get; private set; }
        public static event Action Polled;

        [InitializeOnLoadMethod]
        static void Load()
        {
            if (AssetDatabase.IsAssetImportWorkerProcess()) return;
            var files = new Files(Path.GetDirectoryName(Application.dataPath));
            var package = PackageInfo.FindForAssembly(typeof(Trainer).Assembly);
            var folder = package?.resolvedPath ?? Application.dataPath;
            Source = Installation.Source(folder, package?.packageId, package?.source == UnityEditor.PackageManager.PackageSource.Git ? package.git.hash : null);
            Installation = new Installation(files, folder, Pythons.Installed());
            Session = new Session(files, Process.GetCurrentProcess().Id);
            EditorApplication.update += Poll;
        }

        static void Poll()
        {
            if (EditorApplication.timeSinceStartup < nextPoll) return;
            nextPoll = EditorApplication.timeSinceStartup + PollSeconds;
            Installation.Poll();
            var command = Session.Poll();
            if (command != PlayCommand.None) EditorApplication.isPlaying = command == PlayCommand.Enter;
            Polled?.Invoke();
        }
    }
}
