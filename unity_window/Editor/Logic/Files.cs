using System;
using System.IO;
using System.Runtime.Serialization;
using System.Runtime.Serialization.Json;

namespace Sparring.Train
{
    /// <summary>The window's files. All that it knows lies there, so a domain reload loses nothing.</summary>
    public sealed class Files
    {
        /// <summary>Where they lie within the project. It needs no quotes on any command line.</summary>
        public const string Folder = "Library/Sparring";

        /// <summary>Takes the folder that holds Assets.</summary>
        public Files(string project)
        {
            Project = project;
            Directory.CreateDirectory(Path.Combine(project, Folder));
        }

        /// <summary>The folder that holds Assets.</summary>
        public string Project { get; }

        /// <summary>Returns the whole path of one of the files.</summary>
        public string this[string name] => Path.Combine(Project, Folder, name);

        /// <summary>Returns null for a file that is absent or cannot be read just now.</summary>
        public T Read<T>(string name) where T : class
        {
            try
            {
                // Windows lets the trainer replace an open file only if it was opened so.
                using var stream = new FileStream(this[name], FileMode.Open, FileAccess.Read, FileShare.ReadWrite | FileShare.Delete);
                return (T)new DataContractJsonSerializer(typeof(T)).ReadObject(stream);
            }
            catch (Exception error) when (error is IOException || error is UnauthorizedAccessException || error is SerializationException)
            {
                return null;
            }
        }

        /// <summary>Writes a value as JSON.</summary>
        public void Write<T>(string name, T value)
        {
            using var stream = File.Create(this[name]);
            new DataContractJsonSerializer(typeof(T)).WriteObject(stream, value);
        }
    }
}
