// Runs one scenario for a Python test. Each line out is ? and a JSON question, and each line in is its answer.
using System;
using System.Globalization;
using System.Linq;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.Json.Serialization;
using Sparring.Logic;

static class Program
{
    static readonly JsonSerializerOptions Options = new JsonSerializerOptions { NumberHandling = JsonNumberHandling.AllowNamedFloatingPointLiterals };

    static void Main(string[] arguments)
    {
        // As on the author's machine, where a careless ToString writes decimal commas.
        var culture = (CultureInfo)CultureInfo.InvariantCulture.Clone();
        (culture.NumberFormat.NumberDecimalSeparator, culture.NumberFormat.NumberGroupSeparator) = (",", ".");
        CultureInfo.CurrentCulture = culture;
        Simulated.World.Package = arguments[0];
        var scenario = new[] { typeof(LogicScenarios), typeof(SceneScenarios), typeof(WindowScenarios) }.Select(each => each.GetMethod(arguments[1])).First(each => each != null);
        scenario.Invoke(null, new object[] { Ask(null) });
    }

    public static JsonNode Ask(object question)
    {
        Console.WriteLine($"?{JsonSerializer.Serialize(question, Options)}");
        if (Console.ReadLine() is string line) return JsonNode.Parse(line);
        Environment.Exit(0);
        return null;
    }

    public static double[] Numbers(this JsonNode list) => list.AsArray().Select(each => (double?)each ?? double.NaN).ToArray();

    public static Vec VecAt(this double[] values, int start) => new Vec(values[start], values[start + 1], values[start + 2]);

    public static double[] Numbers(this Vec vector) => new[] { vector.X, vector.Y, vector.Z };

    public static T Choice<T>(this JsonNode word) where T : struct => Enum.Parse<T>((string)word, ignoreCase: true);
}
