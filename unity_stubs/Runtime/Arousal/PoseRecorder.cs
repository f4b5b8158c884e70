using System;
using System.Globalization;
using System.IO;
using Sparring.Logic;
using UnityEngine;

namespace Sparring
{
    /// <summary>
    /// Records the head and hands while it is enabled, as a CSV file that <c>sparring arousal</c> reads. Each time
    /// it is enabled it begins a new file.
    /// </summary>
    public sealed class PoseRecorder : MonoBehaviour
    {
        const double FlushSeconds = 1; // the most that a crash can lose

        /// <summary>As on <see cref="HandEmpathyAgent"/>.</summary>
        public Transform head, leftHand, rightHand, worldCenter;

        /// <summary>Where files go. A relative path lies in the game's persistent data folder.</summary>
        [Tooltip("A relative path lies in the game's persistent data folder.")]
        public string folder = "Recordings";

        StreamWriter writer;
        double start, flushed;

        /// <summary>The latest file.</summary>
        public string FilePath { get; private set; }

        void OnEnable()
        {
            var directory = Directory.CreateDirectory(Path.Combine(Application.persistentDataPath, folder)).FullName;
            var stem = Path.Combine(directory, DateTime.Now.ToString("yyyy-MM-dd_HH-mm-ss", CultureInfo.InvariantCulture));
            FilePath = stem + ".csv";
            for (var copy = 2; File.Exists(FilePath); copy++) FilePath = $"{stem}_{copy}.csv";
            writer = new StreamWriter(new FileStream(FilePath, FileMode.CreateNew, FileAccess.Write, FileShare.Read));
            writer.WriteLine(PoseFrame.CsvHeader);
            (start, flushed) = (Time.unscaledTimeAsDouble, 0);
            Debug.Log($"Recording to {FilePath}", this);
        }

        void LateUpdate()
        {
            if (writer == null) return;
            var frame = Poses.Read(Time.unscaledTimeAsDouble - start, worldCenter, head, leftHand, rightHand);
            writer.WriteLine(frame.ToCsv());
            if (frame.Time - flushed < FlushSeconds) return;
            flushed = frame.Time;
            writer.Flush();
        }

        // A headset that is taken off pauses the game, which may then be ended with no OnDisable.
        void OnApplicationPause(bool isPaused) => writer?.Flush();

        void OnDisable()
        {
            writer?.Dispose();
            writer = null;
        }
    }
}
