using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Diagnostics;
using System.IO;
using System.Linq;

namespace Sparring.Train
{
    /// <summary>Finds a Python that has Sparring, or one that it can be installed with. Each try takes a moment.</summary>
    public static class Pythons
    {
        const int OldestMinor = 10, NewestMinor = 14, PatienceMilliseconds = 60_000;
        static readonly Version OldestSparring = new Version(0, 3);
        static readonly bool IsWindows = Path.DirectorySeparatorChar == '\\';

        /// <summary>Returns the Python of a virtual environment.</summary>
        public static string In(string environment) => Path.Combine(environment, IsWindows ? @"Scripts\python.exe" : "bin/python");

        /// <summary>Lists those that are installed on this computer.</summary>
        public static IEnumerable<string> Installed()
        {
            var folders = (Environment.GetEnvironmentVariable("PATH") ?? "").Split(Path.PathSeparator).Select(each => each.Trim('"')).ToList();
            var minors = Enumerable.Range(OldestMinor, NewestMinor - OldestMinor + 1).Reverse().ToList();
            // Windows' installer leaves the PATH alone, and on macOS the editor does not get the terminal's.
            var local = Environment.GetFolderPath(Environment.SpecialFolder.LocalApplicationData);
            folders.AddRange(IsWindows ? minors.Select(minor => Path.Combine(local, "Programs", "Python", $"Python3{minor}")) : new[] { "/opt/homebrew/bin", "/usr/local/bin" });
            var names = IsWindows ? new[] { "python.exe", "py.exe" } : minors.Select(minor => $"python3.{minor}").Prepend("python3");
            return folders.Where(each => each.Length > 0).SelectMany(folder => names.Select(name => $"{folder}{Path.DirectorySeparatorChar}{name}")).Distinct();
        }

        /// <summary>Returns the first that has a Sparring that is new enough, or null.</summary>
        public static string WithSparring(IEnumerable<string> candidates) =>
            candidates.FirstOrDefault(python => VersionFrom(python, "-m sparring --version") >= OldestSparring);

        /// <summary>Returns the first that Sparring can be installed with, or null.</summary>
        public static string Suitable(IEnumerable<string> candidates) =>
            candidates.FirstOrDefault(python => VersionFrom(python, "--version") is { Major: 3, Minor: >= OldestMinor and <= NewestMinor });

        static Version VersionFrom(string python, string arguments)
        {
            var none = new Version(0, 0);
            if (!File.Exists(python)) return none;
            try
            {
                var start = new ProcessStartInfo(python, arguments) { UseShellExecute = false, CreateNoWindow = true, RedirectStandardOutput = true, RedirectStandardError = true };
                using var process = Process.Start(start);
                process.BeginErrorReadLine();
                var line = process.StandardOutput.ReadLineAsync();
                return line.Wait(PatienceMilliseconds) && Version.TryParse(line.Result?.Split(' ').Last(), out var version) ? version : none;
            }
            catch (Win32Exception)
            {
                return none;
            }
        }
    }
}
