using System;
using System.ComponentModel;
using System.Diagnostics;
using System.Runtime.Serialization;

namespace Sparring.Train
{
    /// <summary>A process that outlives a domain reload: it has no pipe to the editor, and is found again by its id.</summary>
    [DataContract]
    public sealed class Job
    {
        [DataMember] int id;
        [DataMember] long startTicks;

        /// <summary>Starts a program with no console. Throws a <see cref="Win32Exception"/> if it is missing.</summary>
        /// <remarks>Runtimes split a command line in different ways, so it must hold no text of the user's.</remarks>
        public static Job Start(string program, string arguments, string folder, params (string Name, string Value)[] variables)
        {
            var start = new ProcessStartInfo(program, arguments) { WorkingDirectory = folder, UseShellExecute = false, CreateNoWindow = true };
            foreach (var (name, value) in variables) start.EnvironmentVariables[name] = value;
            using var process = Process.Start(start);
            return new Job { id = process.Id, startTicks = DateTime.UtcNow.Ticks };
        }

        /// <summary>False too if a later process has taken its id.</summary>
        public bool IsAlive
        {
            get
            {
                try
                {
                    using var process = Process.GetProcessById(id);
                    return !process.HasExited && process.StartTime.ToUniversalTime().Ticks < startTicks + TimeSpan.TicksPerMinute;
                }
                catch (Exception error) when (error is ArgumentException || error is InvalidOperationException || error is Win32Exception)
                {
                    return false;
                }
            }
        }
    }
}
