using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;
using System.Threading.Tasks;

namespace Sparring.Train
{
    /// <summary>Finds Sparring, or installs it into the project. Nothing here makes the editor wait.</summary>
    public sealed class Installation
    {
        const string JobFile = "install-job.json", StatusFile = "install.json", PythonFile = "python.json";
        readonly Files files;
        readonly string package;
        readonly IEnumerable<string> installed;
        Task<(string Python, string Problem)> task;
        Job job;

        /// <summary>Takes this package's folder, and the computer's Pythons.</summary>
        public Installation(Files files, string package, IEnumerable<string> installed)
        {
            (this.files, this.package, this.installed) = (files, package, installed);
            job = files.Read<Job>(JobFile);
            Python = files.Read<string>(PythonFile) is string known && File.Exists(known) ? known : null;
        }

        /// <summary>The Python that has Sparring, or null.</summary>
        public string Python { get; private set; }

        /// <summary>Whether it is looking or installing.</summary>
        public bool IsBusy => task != null || job != null;

        /// <summary>Of an install, from 0 to 1.</summary>
        public float Progress { get; private set; }

        /// <summary>What it is doing, or what went wrong.</summary>
        public string Message { get; private set; } = "";

        /// <summary>Returns what pip is to install: the repository around this package, or the commit that Unity took it from.</summary>
        public static string Source(string package, string packageId, string commit)
        {
            var repository = Path.GetFullPath(Path.Combine(package, ".."));
            if (Directory.Exists(Path.Combine(repository, "trainers", "sparring"))) return repository;
            if (commit == null) return null;
            var url = Regex.Replace(packageId, @"^[^@]*@(git\+)?|[?#].*", "");
            return $"git+{(url.Contains("://") ? url : "ssh://" + url.Replace(':', '/'))}@{commit}";
        }

        /// <summary>Looks in the project, beside this package and on the computer; or only at the Python that the user chose.</summary>
        public void Find(string chosen = null)
        {
            var environments = new[] { files["env"], Path.Combine(files.Project, ".venv"), Path.Combine(package, "..", ".venv") };
            var candidates = chosen != null ? new[] { chosen } : environments.Select(Pythons.In).Concat(installed);
            var problem = chosen != null ? $"{chosen} is not a Python that has Sparring 0.3 or later." : "Sparring is not installed in this project yet.";
            (Python, Progress, Message) = (null, 0, "Looking for Sparring");
            task = Task.Run(() => (Pythons.WithSparring(candidates), problem));
        }

        /// <summary>Begins to install from what <see cref="Source"/> returned.</summary>
        public void Install(string source)
        {
            (Python, Progress, Message) = (null, 0, "Looking for Python");
            task = Task.Run(() => ((string)null, StartInstaller(source)));
        }

        string StartInstaller(string source)
        {
            if (source == null) return "This package was copied without Sparring itself. Add it from Sparring's folder or git URL, or choose a Python that has Sparring.";
            if (!(Pythons.Suitable(installed) is string python)) return "Sparring needs Python 3.10 to 3.14, and none was found. Install it from python.org, and try again.";
            File.Delete(files[StatusFile]);
            File.WriteAllBytes(files["install.py"], File.ReadAllBytes(Path.Combine(package, "Install~", "install.py")));
            files.Write(JobFile, Job.Start(python, $"{Files.Folder}/install.py", files.Project, ("SPARRING_SOURCE", source)));
            return "Starting the installer";
        }

        /// <summary>Catches up. Call it a few times a second.</summary>
        public void Poll()
        {
            if (task is { IsCompleted: true })
            {
                var (python, problem) = task.IsFaulted ? (null, task.Exception.InnerException.Message) : task.Result;
                (task, Python, Message, job) = (null, python, python == null ? problem : "", files.Read<Job>(JobFile));
                files.Write(PythonFile, python);
            }
            if (job == null) return;
            var isAlive = job.IsAlive;  // asked first, since it writes its last status and then ends
            var status = files.Read<Status>(StatusFile);
            if (status != null) (Progress, Message) = (status.Progress, status.Message);
            if (isAlive && status?.IsOver != true) return;
            job = null;
            File.Delete(files[JobFile]);
            if (status?.State == "finished") Find();
            else if (status?.State != "failed") Message = "The install was cut off. Press Install to carry on with it.";
        }
    }
}
