using System.Collections.Generic;
using Sparring.Logic;
using Unity.MLAgents;
using UnityEngine;

namespace Sparring
{
    /// <summary>One corridor: the parent of a runner. It makes that runner's courses, and draws their blocks.</summary>
    public sealed class GravityRunCourse : MonoBehaviour
    {
        /// <summary>Hard needs a Vector Observation Space Size of 10, and the others 9.</summary>
        [Tooltip("Hard needs a Vector Observation Space Size of 10, and the others 9.")]
        public Level level = Level.Normal;

        /// <summary>An inactive unit cube, which is copied for each block.</summary>
        public Renderer blockTemplate;

        /// <summary>For the blocks and the runner.</summary>
        public Material red, blue;

        readonly List<Renderer> views = new List<Renderer>();
        System.Random random, swaps;
        ColourTimer colour;
        Course course;

        /// <summary>
        /// Begins an episode. While the environment parameter <c>course</c> is a whole number from 1, every
        /// corridor gets the same blocks and swaps.
        /// </summary>
        public Runner Begin()
        {
            random ??= AgentSetup.NewRandom();
            var number = Mathf.RoundToInt(Academy.Instance.EnvironmentParameters.GetWithDefault("course", 0));
            var source = number > 0 ? new System.Random(number) : random;
            swaps = new System.Random(source.Next());
            if (number > 0 || colour == null || colour.Level != level)
                colour = new ColourTimer(level, () => ColourTimer.DrawWait(level, swaps));
            course = new Course(() => level == Level.NoColours ? Pattern.DrawWithoutColours(source) : Pattern.Draw(source));
            return new Runner(course, colour);
        }

        internal Material MaterialOf(bool isBlue) => isBlue ? blue : red;

        void LateUpdate()
        {
            if (course == null || blockTemplate == null) return;
            while (views.Count < course.Blocks.Count) views.Add(Instantiate(blockTemplate, transform));
            for (var index = 0; index < views.Count; index++)
            {
                var (view, isUsed) = (views[index], index < course.Blocks.Count);
                view.gameObject.SetActive(isUsed);
                if (!isUsed) continue;
                var block = course.Blocks[index];
                view.transform.localPosition = new Vec((block.Left + block.Right) / 2, (block.Bottom + block.Top) / 2, 1).ToVector3();
                view.transform.localScale = new Vec(block.Right - block.Left, block.Top - block.Bottom, 1).ToVector3();
                view.sharedMaterial = MaterialOf(block.IsBlue);
            }
        }
    }
}
