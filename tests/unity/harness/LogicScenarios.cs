using System;
using System.Collections.Generic;
using System.Linq;
using System.Text.Json.Nodes;
using Sparring.Logic;
using static Program;

/// The plain classes, with no engine.
static class LogicScenarios
{
    /// Frames are time, head, rotation, left and right. It asks for each prediction, and ends with the readings.
    public static void ReadArousal(JsonNode given)
    {
        var (readings, range, window) = (new List<double[]>(), new double[0], new float[HandSpeeds.WindowSize]);
        ArousalReader reader = null;
        reader = new ArousalReader(given["feature"].Choice<HandFeature>(), () => readings.Add(new[] { reader.Arousal, reader.IsTracking ? 1 : 0 }));
        reader.FilterBeta = (double)given["beta"];
        reader.Calibrated += (calm, panic) => range = new[] { calm, panic };
        reader.Calibrate((double)given["calibrate"], (double)given["panic"]);
        foreach (var row in given["frames"].AsArray().Select(Program.Numbers))
        {
            reader.Push(new PoseFrame { Time = row[0], Head = row.VecAt(1), Rotation = new Quat(row.VecAt(4), row[7]), Left = row.VecAt(8), Right = row.VecAt(11) });
            for (var turn = 0; turn < 3; turn++)
                if (reader.Advance(window)) reader.Accept((double)Ask(new { window }));
        }
        Ask(new { readings, range });
    }

    public static void ScoreGuesses(JsonNode given)
    {
        var (scorer, accuracies) = (new GuessScorer(), new List<double>());
        scorer.Measured += accuracies.Add;
        var rewards = given["guesses"].AsArray().Select(Program.Numbers).Select(
            row => scorer.Reward(GuessScorer.Error(row[0], row[1]), (double)given["threshold"], (bool)given["frequent"])).ToArray();
        Ask(new { rewards, accuracies });
    }

    /// Flies through open air. It asks for each decision, and is told whether that one touches the boundary.
    public static void Fly(JsonNode given)
    {
        var blossoms = given["flowers"].AsArray().Select(Program.Numbers).Select(row => new Blossom { Centre = row.VecAt(0), Axis = row.VecAt(3) }).ToArray();
        var (bird, pose, observation) = (new Bird(blossoms), given["pose"].Numbers(), new float[Bird.Observations]);
        bird.Place(pose.VecAt(0), pose[3], pose[4]);
        for (double reward = 0; ;)
        {
            bird.Observe(observation);
            var answer = Ask(new { observation, reward, state = bird.Position.Numbers().Concat(bird.Velocity.Numbers()) });
            var action = answer["action"].Numbers();
            reward = 0;
            for (var step = 0; step < Contract.Hummingbird.DecisionPeriod; step++)
            {
                bird.Steer(action.VecAt(0), action[3], action[4]);
                bird.Position += Contract.PhysicsStep * bird.Velocity;
                reward += bird.Settle((bool)answer["boundary"]);
            }
        }
    }

    public static void Spawn(JsonNode given)
    {
        var blossom = new Blossom { Centre = new Vec(0, 9, 0), Axis = given["axis"].Numbers().VecAt(0) };
        var (bird, random) = (new Bird(new[] { blossom }), new Random(1));
        Ask(Enumerable.Range(0, (int)given["count"]).Select(_ =>
        {
            bird.Spawn(random, place => place.X > 5);
            return bird.Position.Numbers().Concat(new[] { bird.Pitch, bird.Yaw }).Concat(bird.Forward.Numbers()).ToArray();
        }));
    }

    /// Runs the given waits, and asks for each pattern, each decision and each new episode.
    public static void Run(JsonNode given)
    {
        var (level, waits) = (given["level"].Choice<Level>(), new Queue<double>(given["waits"].Numbers()));
        var (colour, inputs) = (new ColourTimer(level, () => (int)waits.Dequeue()), new float[Runner.Inputs(level)]);
        while (true)
        {
            var runner = new Runner(new Course(AskForPattern), colour);
            var (steps, isDead) = (0, false);
            while (true)
            {
                runner.Observe(inputs);
                var action = Ask(new { inputs, steps, isDead, runner.Y });
                if (action == null) break;
                if ((int)action == 1) runner.Flip();
                steps = 0;
                for (var step = 0; step < Contract.GravityRun(level).DecisionPeriod; step++)
                {
                    steps += isDead ? 0 : 1;
                    isDead |= runner.Step();
                }
            }
        }
    }

    static Pattern AskForPattern()
    {
        var given = Ask("pattern");
        var pattern = new Pattern { Width = (double)given[0], EndX = (double)given[1] };
        pattern.Blocks.AddRange(given[2].AsArray().Select(b => new Block((double)b[0], (double)b[1], (double)b[2], (double)b[3], (bool)b[4])));
        return pattern;
    }

    public static void DrawPatterns(JsonNode given)
    {
        var (random, level) = (new Random(1), given["level"].Choice<Level>());
        var patterns = Enumerable.Range(0, (int)given["count"]).Select(_ => level == Level.NoColours ? Pattern.DrawWithoutColours(random) : Pattern.Draw(random));
        Ask(new
        {
            patterns = patterns.Select(p => new object[]
            {
                p.Width, p.EndX, p.Blocks.Select(b => new[] { (b.Left + b.Right) / 2, (b.Bottom + b.Top) / 2, b.Right - b.Left, b.Top - b.Bottom, b.IsBlue ? 1 : 0 }),
            }),
            waits = Enumerable.Range(0, (int)given["count"]).Select(_ => ColourTimer.DrawWait(level, random)),
        });
    }
}
